// Reads and appends are synchronous: they only touch the page cache, they cannot overtake one another, and no file
// stays open between them. Only flushing waits for the disk.
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync, truncateSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { frozenCopy } from '../../hooks/copy.js';
import type { Entry, OpenSession } from '../../sessions/store.js';
import { codeOf, flushFile, flushFolder, PRIVATE_FILE, PRIVATE_FOLDER } from './files.js';
import { NEWLINE, parse } from './parse.js';
import type { Recent } from './recent.js';

/** Changes nothing: what looks like a torn line may be one that its holder is writing. */
export function readEntries(file: string, recent: Recent): readonly Entry[] {
  try {
    return recent.get(file, statSync(file)) ?? parse(readFileSync(file), file).entries;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

/** For the holder: leaves the file ending in a whole line. */
async function readAndMend(file: string): Promise<readonly Entry[]> {
  const bytes = readFileSync(file);
  const { entries, tornAt } = parse(bytes, file);
  if (tornAt !== undefined) {
    appendFileSync(`${file}.torn`, Buffer.concat([bytes.subarray(tornAt), Buffer.of(NEWLINE)]), PRIVATE_FILE);
    await flushFile(`${file}.torn`);
    truncateSync(file, tornAt);
  } else if (bytes.length > 0 && bytes.at(-1) !== NEWLINE) {
    appendFileSync(file, '\n');
  }
  return entries;
}

/** Opens a transcript whose lock the caller has. `free` is called at its release. */
export async function openFile(file: string, recent: Recent, free: () => Promise<void>): Promise<OpenSession> {
  const dir = dirname(file);
  const found = statSync(file, { throwIfNoEntry: false });
  const entries = found ? (recent.get(file, found) ?? (await readAndMend(file))) : [];
  let stored = entries.slice();
  let size = found ? statSync(file).size : 0;
  let isNew = size === 0;
  let written = false;
  let refusal: Error | undefined;

  return {
    entries,
    file,
    append(entry) {
      if (refusal) throw refusal;
      const line = `${JSON.stringify(entry)}\n`;
      try {
        appendFileSync(file, line, PRIVATE_FILE);
      } catch (error) {
        // Half of it may be there, and only a last line can be set aside.
        throw (refusal = error as Error);
      }
      written = true;
      size += Buffer.byteLength(line);
      stored.push(frozenCopy(JSON.parse(line) as Entry));
    },
    async archive() {
      if (refusal) throw refusal;
      if (size === 0) return undefined;
      const time = new Date().toISOString().replace(/[-:.]/g, '');
      const archived = join(
        dir,
        'archive',
        `${basename(file, '.jsonl')}.${time}-${randomBytes(4).toString('hex')}.jsonl`,
      );
      mkdirSync(dirname(archived), PRIVATE_FOLDER);
      renameSync(file, archived);
      recent.delete(file);
      [stored, size, isNew, written] = [[], 0, true, false];
      await Promise.all([flushFile(archived), flushFolder(dirname(archived)), flushFolder(dir)]);
      return archived;
    },
    async release() {
      refusal = new Error(`${file} has been released, and takes no more writes`);
      try {
        if (written) await Promise.all([flushFile(file), isNew && flushFolder(dir)]);
        const stats = statSync(file, { throwIfNoEntry: false });
        if (stats?.size === size) recent.set(file, stats, stored);
      } finally {
        await free();
      }
    },
  };
}
