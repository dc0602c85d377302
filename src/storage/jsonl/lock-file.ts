// Each contender for a session puts down an empty file, its mark, and then looks for others', so two can never both
// find themselves alone. A mark names its owner, so removing a dead one's harms nobody else.
import { closeSync, mkdirSync, openSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PRIVATE_FILE, PRIVATE_FOLDER, remove } from '../files.js';
import type { Presence } from './presence.js';

let count = 0;

const ownerOf = (mark: string): string => mark.split('.')[3] ?? '';

/**
 * Waits for the session with this hash, and gives the function that frees it. It keeps no file open. Marks share 256
 * lasting folders: one for all would be slow to list, and one each slow to remove while the disk is flushing.
 */
export async function lockFile(
  locks: string,
  hash: string,
  presence: Presence,
  signal: AbortSignal,
): Promise<() => Promise<void>> {
  const dir = join(locks, hash.slice(0, 2));
  mkdirSync(dir, PRIVATE_FOLDER);
  const owner = await presence.enter();
  // Marks sort in arrival order, so no waiter is starved.
  const me = `${hash}.${Date.now()}.${String(count++).padStart(12, '0')}.${owner}`;
  const [holds, waits] = [join(dir, `${me}.holds`), join(dir, `${me}.waits`)];
  let mark = holds;

  const ahead = (): string[] =>
    readdirSync(dir).filter(
      (name) => name.startsWith(hash) && !name.startsWith(me) && (name.endsWith('holds') || name < me),
    );
  const become = (next: string): void => {
    renameSync(mark, next);
    mark = next;
  };
  const free = async (): Promise<void> => {
    try {
      remove(mark);
    } finally {
      await presence.leave();
    }
  };

  try {
    signal.throwIfAborted();
    closeSync(openSync(mark, 'w', PRIVATE_FILE.mode));
    while (ahead().length > 0) {
      become(waits);
      for (let others = ahead(); others.length > 0; others = ahead()) {
        const first = others[0] as string;
        if (await presence.isAlive(ownerOf(first))) await sleep(Math.min(5 * others.length, 250));
        else remove(join(dir, first));
        signal.throwIfAborted();
      }
      become(holds);
    }
    return free;
  } catch (error) {
    await free();
    throw error;
  }
}
