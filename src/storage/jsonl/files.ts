import { createHash } from 'node:crypto';
import { unlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { defer, firstValueFrom } from 'rxjs';
import { Queue } from '../../async/queue.js';

export const PRIVATE_FILE = { mode: 0o600 } as const;
export const PRIVATE_FOLDER = { mode: 0o700, recursive: true } as const;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export function remove(file: string): void {
  try {
    unlinkSync(file);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
}

/** Of UTF-16, since UTF-8 would merge lone surrogates. */
export const hashOf = (sessionKey: string): string =>
  createHash('sha256').update(sessionKey, 'utf16le').digest('hex').slice(0, 32);

/** A readable start, then the hash that tells keys apart. */
export function nameFor(sessionKey: string): string {
  const words =
    sessionKey
      .slice(0, 48)
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  return [...words, hashOf(sessionKey)].join('-');
}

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
