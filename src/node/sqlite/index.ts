import { DEFAULT_MAX_JOBS, type Backend, type InboxOptions } from '../../gateway/backend.js';
import { sqliteInbox } from './inbox.js';
import { sqliteSystemEvents } from './system-events.js';

/** The inbox's name in the state folder. */
export const INBOX_FILE = 'inbox.sqlite';

/**
 * Opens one gateway's inbox and system events in a SQLite file, which is made if it is missing.
 * Rejects while another process has it open.
 */
export async function openSqlite(file: string, { maxJobs = DEFAULT_MAX_JOBS }: InboxOptions = {}): Promise<Backend> {
  // The driver is a native module, which those who import this entry for something else should not have to load.
  const { Database } = await import('./database.js');
  const db = new Database(file);
  return {
    inbox: sqliteInbox(db, maxJobs),
    systemEvents: sqliteSystemEvents(db),
    close: () => new Promise((resolve) => resolve(db.close())),
  };
}
