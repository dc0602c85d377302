// Other processes append to these files, so a line is overwritten where it stands: a new file would lose their writes.
import { statSync } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { attempt, checkVersion } from '../../errors/errors.js';

export type Fields = Readonly<Record<string, unknown>>;

export interface LineEdit {
  /** Only the lines that it picks are parsed. */
  readonly picks: (line: string) => boolean;
  /** The latest format that `edit` understands, if lines have a `version`. */
  readonly version?: number;
  /** Gives the record itself to leave it, a shorter one, or nothing to leave a blank line. */
  readonly edit: (record: Fields) => Fields | undefined;
}

async function* linesIn(file: FileHandle): AsyncGenerator<{ readonly at: number; readonly bytes: Buffer }> {
  let at = 0;
  let pieces: Buffer[] = [];
  for await (const read of file.createReadStream({ start: 0, autoClose: false, highWaterMark: 1 << 20 })) {
    let rest = read as Buffer;
    for (let end = rest.indexOf('\n'); end >= 0; end = rest.indexOf('\n')) {
      const bytes = Buffer.concat([...pieces, rest.subarray(0, end)]);
      yield { at, bytes };
      [at, pieces, rest] = [at + bytes.length + 1, [], rest.subarray(end + 1)];
    }
    pieces.push(rest);
  }
  yield { at, bytes: Buffer.concat(pieces) };
}

/** Undefined if the line stays. One that a crash cut short cannot be edited, and is of use to nobody. */
function edited(line: string, { version = Infinity, edit }: LineEdit): string | undefined {
  const record = attempt(() => Object(JSON.parse(line)) as Fields);
  if (!record) return '';
  if (typeof record.version === 'number') checkVersion('it', record.version, version);
  const left = edit(record);
  return left === record ? undefined : left ? JSON.stringify(left) : '';
}

/** Takes text out of a file of JSON lines, and pads each changed line with spaces. The file need not exist. */
export async function editLines(path: string, how: LineEdit): Promise<void> {
  // A log may be a device or a pipe, which keeps nothing and never ends.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  const file = await open(path, 'r+');
  try {
    let changed = false;
    for await (const { at, bytes } of linesIn(file)) {
      const text = bytes.toString();
      const line = how.picks(text) ? edited(text, how) : undefined;
      if (line === undefined) continue;
      const padded = Buffer.alloc(bytes.length, ' ');
      if (Buffer.byteLength(line) <= padded.length) padded.write(line);
      for (let done = 0; done < padded.length;) {
        done += (await file.write(padded, done, padded.length - done, at + done)).bytesWritten;
      }
      changed = true;
    }
    if (changed) await file.datasync();
  } finally {
    await file.close();
  }
}
