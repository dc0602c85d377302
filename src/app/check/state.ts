import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../../errors/errors.js';
import type { LoadedConfig } from '../config/load.js';
import { isTaken } from '../serve/backend.js';
import { readToken, tokenFile } from '../serve/token.js';
import { INBOX_FILE } from '../../storage/sqlite/index.js';
import type { Findings } from './findings.js';

/** Throws unless the path can be written, or made. `key` is where the config has it. */
export function checkWritable(key: string, path: string, kind: 'file' | 'folder'): void {
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const wanted = nearest === path ? kind : 'folder';
  try {
    if (statSync(nearest).isDirectory() !== (wanted === 'folder')) throw new Error(`${nearest} is not a ${wanted}`);
    accessSync(nearest, constants.W_OK);
  } catch (cause) {
    throw new Error(`${key}: ${path} cannot be written: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a gateway has the inbox. Throws if none could open it. */
async function isInUse(file: string): Promise<boolean> {
  if (!existsSync(file)) return false;
  const { Database } = await import('../../storage/sqlite/database.js');
  try {
    new Database(file, { upgrade: false }).close();
    return false;
  } catch (error) {
    if (isTaken(error)) return true;
    throw error;
  }
}

/** The state folder and the database. Neither is made or upgraded. */
export async function checkState({ config, stateDir }: LoadedConfig, found: Findings): Promise<{ inUse: boolean }> {
  const { databaseUrl, gateway } = config;
  const keepsToken = gateway?.token === undefined;
  const hasToken = existsSync(tokenFile(stateDir));
  if (keepsToken && hasToken) await found.attempt(() => readToken(tokenFile(stateDir)));
  if (databaseUrl === undefined || (keepsToken && !hasToken))
    await found.attempt(() => checkWritable('stateDir', stateDir, 'folder'));
  if (databaseUrl === undefined)
    return { inUse: (await found.attempt(() => isInUse(join(stateDir, INBOX_FILE)))) ?? false };
  await found.attempt(async () => (await import('../../storage/postgres/connect.js')).tryDatabase(databaseUrl));
  return { inUse: false };
}
