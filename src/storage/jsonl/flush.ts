import { open } from 'node:fs/promises';
import { defer, firstValueFrom } from 'rxjs';
import { Queue } from '../../async/queue.js';

/** Flushing is all that keeps a file open across a wait, so this bounds the store's file descriptors. */
const flushes = new Queue(16);

async function flushNow(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Flushes that have not started. One of those covers whoever asks for the same path in the meantime. */
const queued = new Map<string, Promise<void>>();

function flush(path: string, flags: string): Promise<void> {
  const flush$ = flushes.run(
    defer(() => {
      queued.delete(path);
      return flushNow(path, flags);
    }),
  );
  const flushing = queued.get(path) ?? Promise.resolve().then(() => firstValueFrom(flush$));
  queued.set(path, flushing);
  return flushing;
}

export const flushFile = (file: string): Promise<void> => flush(file, 'r+');

/** Makes a new or moved name durable. Windows has no such call. */
export const flushFolder = async (dir: string): Promise<void> =>
  process.platform === 'win32' ? undefined : flush(dir, 'r');
