import { readdirSync } from 'node:fs';
import { join } from 'node:path';

/** The marks and sockets in a store's folder. */
export const locksIn = (dir: string) =>
  readdirSync(join(dir, '.locks'), { recursive: true, withFileTypes: true }).filter((file) => !file.isDirectory());
