import { join } from 'node:path';
import type { Backend } from '../../gateway/queue/backend.js';
import { COUNTERS_FILE, fileCounters } from '../../storage/sqlite/counters.js';
import type { LoadedConfig } from '../config/load.js';
import { stderrLogger as logger } from '../process-log.js';
import { INBOX_FILE, openSqlite } from '../../storage/sqlite/index.js';
import { withdrawAddress } from './address.js';

/** Opens the config's database, or else takes the inbox in its state folder. */
export async function openBackend(loaded: LoadedConfig): Promise<Backend> {
  const { config, stateDir } = loaded;
  const options = { maxJobs: config.gateway?.maxJobs };
  if (config.databaseUrl !== undefined) {
    const { openPostgres } = await import('../../storage/postgres/index.js');
    return openPostgres(config.databaseUrl, { ...options, logger });
  }
  const backend = await openSqlite(join(stateDir, INBOX_FILE), options);
  // One that is still there is a dead gateway's, and another program may have that port by now.
  withdrawAddress(loaded);
  return { ...backend, counters: fileCounters(join(stateDir, COUNTERS_FILE)) };
}

/** Whether `openBackend` failed because another process has the inbox. */
export const isTaken = (error: unknown): boolean =>
  error instanceof Error && (error.cause as { code?: unknown } | undefined)?.code === 'SQLITE_BUSY';
