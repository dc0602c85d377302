// Reading changes nothing: what looks like a torn line may be one that its holder is writing.
import { liveTest } from '../../sessions/live.js';
import { TRANSCRIPT_VERSION, type Entry, type ReadOptions } from '../../sessions/store.js';
import { Lines, NEWLINE, type Line } from './lines.js';
import { parse, type NoEntry } from './parse.js';

export interface Contents {
  /** Deeply frozen. */
  readonly entries: readonly Entry[];
  /** How many bytes were left out because a summary stands for them. */
  readonly skipped: number;
  /** A last line that has no newline. If it is torn, it is not among the entries. */
  readonly unended?: Line & { readonly torn: boolean };
}

export const NOTHING: Contents = { entries: [], skipped: 0 };

const isNewer = (entry: Entry): boolean => entry.type === 'session' && entry.version > TRANSCRIPT_VERSION;
const isDamage = (found: NoEntry): boolean => found !== 'blank' && found !== 'torn';

const unendedIn = (line: Line, found: Entry | NoEntry): Contents['unended'] =>
  line.bytes.at(-1) === NEWLINE ? undefined : { ...line, torn: found === 'torn' };

/** Each line with what it holds. Throws on any damage that a write cut short cannot explain. */
function* checked(lines: Lines, file: string): Generator<readonly [Line, Entry | NoEntry]> {
  let number = 0;
  for (const line of lines.forwards()) {
    const found = parse(line.bytes);
    number++;
    if (typeof found === 'string' && isDamage(found)) {
      throw new Error(
        `${file}:${number} ${found}. Nothing was changed. Repair that line, or move the file away to start anew`,
      );
    }
    yield [line, found];
  }
}

function firstIn(lines: Lines, file: string): { readonly entry: Entry; readonly end: number } | undefined {
  for (const [{ at, bytes }, entry] of checked(lines, file)) {
    if (typeof entry !== 'string') return { entry, end: at + bytes.length };
  }
  return undefined;
}

function whole(lines: Lines, file: string): Contents {
  const entries: Entry[] = [];
  let unended: Contents['unended'];
  for (const [line, found] of checked(lines, file)) {
    unended = unendedIn(line, found);
    if (typeof found === 'string') continue;
    if (found.type === 'session' && isNewer(found)) {
      throw new Error(
        `${file} has format version ${found.version}, and this release reads up to ${TRANSCRIPT_VERSION}. Upgrade turnstream`,
      );
    }
    entries.push(found);
  }
  return { entries, skipped: 0, unended };
}

/** Gives nothing if anything is amiss: only reading from the start can tell what, and on which line. */
function livePart(lines: Lines, file: string): Contents | undefined {
  const first = firstIn(lines, file);
  if (!first || isNewer(first.entry)) return undefined;
  const isLive = liveTest();
  const newest: Entry[] = [];
  let unended: Contents['unended'];
  let skipped = 0;
  let isEmpty = true;
  for (const line of lines.backwards(first.end)) {
    const found = parse(line.bytes);
    if (typeof found === 'string' ? isDamage(found) : isNewer(found)) return undefined;
    if (isEmpty) unended = unendedIn(line, found);
    isEmpty = false;
    if (typeof found === 'string') continue;
    if (!isLive(found)) {
      skipped = line.at + line.bytes.length - first.end;
      break;
    }
    newest.push(found);
  }
  // A lone first line may lack its newline.
  return isEmpty ? undefined : { entries: [first.entry, ...newest.reverse()], skipped, unended };
}

/** Throws on damage, and on a newer format. */
export const readTranscript = (file: string, { live }: ReadOptions = {}): Contents =>
  Lines.of(file, (lines) => (live ? livePart(lines, file) : undefined) ?? whole(lines, file)) ?? NOTHING;

export const readFirstEntry = (file: string): Entry | undefined =>
  Lines.of(file, (lines) => firstIn(lines, file))?.entry;
