import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { defer, firstValueFrom, Observable } from 'rxjs';
import { Queue } from '../../../operators/queue.js';

export const PRIVATE_FILE = { mode: 0o600 } as const;
export const PRIVATE_FOLDER = { mode: 0o700, recursive: true } as const;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** A readable start, then a hash that tells keys apart. It is of UTF-16, since UTF-8 would merge lone surrogates. */
export function nameFor(sessionKey: string): string {
  const words =
    sessionKey
      .slice(0, 48)
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  return [...words, createHash('sha256').update(sessionKey, 'utf16le').digest('hex').slice(0, 32)].join('-');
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

const flush = (path: string, flags: string): Promise<void> =>
  firstValueFrom(
    new Observable<void>((subscriber) =>
      flushes.join(subscriber, () => void defer(() => flushNow(path, flags)).subscribe(subscriber)),
    ),
  );

export const flushFile = (file: string): Promise<void> => flush(file, 'r+');

/** Makes a new or moved name durable. Windows has no such call. */
export const flushFolder = async (dir: string): Promise<void> =>
  process.platform === 'win32' ? undefined : flush(dir, 'r');
