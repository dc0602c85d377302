// A session's lock is a folder with an empty file per contender. Each puts its mark down and then looks for others',
// so two can never both find themselves alone. A mark names its owner, so removing a dead one's harms nobody else.
import { mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, PRIVATE_FILE, PRIVATE_FOLDER } from './files.js';
import type { Presence } from './presence.js';

/** Arrival time, a count, the owner, and the state. Marks sort in arrival order, so no waiter is starved. */
const MARK = /^\d+\.\d+\.([\w-]+)\.(holds|waits)$/;

let count = 0;

/** Waits for the lock, and gives the function that frees it. It keeps no file open. */
export async function claim(lock: string, presence: Presence, signal: AbortSignal): Promise<() => Promise<void>> {
  const owner = await presence.enter();
  const me = `${Date.now()}.${String(count++).padStart(12, '0')}.${owner}`;
  const [holds, waits] = [join(lock, `${me}.holds`), join(lock, `${me}.waits`)];
  let mark = holds;

  const ahead = (): string[] =>
    readdirSync(lock).filter(
      (name) => MARK.test(name) && !name.startsWith(me) && (name.endsWith('holds') || name < me),
    );
  const become = (next: string): void => {
    renameSync(mark, next);
    mark = next;
  };
  const free = async (): Promise<void> => {
    try {
      rmSync(mark, { force: true });
      rmdirSync(lock);
    } catch {
      // Somebody else's mark is in it.
    }
    await presence.leave();
  };

  try {
    signal.throwIfAborted();
    putDown(lock, mark);
    while (ahead().length > 0) {
      become(waits);
      for (let others = ahead(); others.length > 0; others = ahead()) {
        const first = others[0] as string;
        if (await presence.isAlive(MARK.exec(first)?.[1] as string)) await sleep(Math.min(5 * others.length, 250));
        else rmSync(join(lock, first), { force: true });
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

function putDown(lock: string, mark: string): void {
  for (let attempt = 1; ; attempt++) {
    try {
      mkdirSync(lock, PRIVATE_FOLDER);
      return writeFileSync(mark, '', PRIVATE_FILE);
    } catch (error) {
      // The last holder removed the folder between the two calls.
      if (codeOf(error) !== 'ENOENT' || attempt === 100) throw error;
    }
  }
}
