import { existsSync } from 'node:fs';
import { of } from 'rxjs';
import * as z from 'zod';
import { memoryApprovals } from '../../agent/approvals/waiting.js';
import { UserError } from '../../errors/errors.js';
import { DEFAULT_MAX_JOBS, type Backend, type InboxOptions } from '../../gateway/queue/backend.js';
import { checkOptions } from '../../messages/options.js';
import { sqliteBookmarks } from './bookmarks.js';
import { sqliteInbox } from './inbox.js';
import { sqliteSystemEvents } from './system-events.js';

/** The inbox's name in the state folder. */
export const INBOX_FILE = 'inbox.sqlite';

/** The file that `copy-state` leaves beside an inbox. */
export const copiedMark = (file: string): string => `${file}.copied`;

export function refuseCopied(file: string): void {
  if (!existsSync(copiedMark(file))) return;
  throw new UserError(
    `${file} was copied to a database, so its jobs would run twice. Set databaseUrl, or to use it anyway, delete ${copiedMark(file)}`,
  );
}

const inboxOptions = z.strictObject({ maxJobs: z.int().positive().default(DEFAULT_MAX_JOBS) });

/**
 * Opens one gateway's inbox and system events in a SQLite file, which is made if it is missing.
 * Rejects while another process has it open, and once `turnstream copy-state` has copied it.
 */
export async function openSqlite(file: string, options?: InboxOptions): Promise<Backend> {
  const { maxJobs } = checkOptions('openSqlite', inboxOptions, options);
  refuseCopied(file);
  // The driver is a native module, which those who import this entry for something else should not have to load.
  const { Database } = await import('./database.js');
  const db = new Database(file);
  return {
    inbox: sqliteInbox(db, maxJobs),
    systemEvents: sqliteSystemEvents(db),
    approvals: memoryApprovals(),
    bookmarks: sqliteBookmarks(db),
    lead: () => of(true),
    close: () => new Promise((resolve) => resolve(db.close())),
  };
}
