import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../errors/errors.js';
import { Database as Sqlite } from '../../sqlite/database.js';
import { INBOX_FILE } from '../../sqlite/index.js';
import { UserError } from '../../../errors/user-error.js';
import { connect } from '../connect.js';
import { copyCounts } from './counts.js';
import { copyInbox } from './inbox.js';
import type { Report } from './report.js';
import { copyTranscripts } from './transcripts.js';

/** Adds to the database what it lacks of a state folder, whose contents stay as they are. */
export async function copyState(stateDir: string, url: string): Promise<Report> {
  const sessions = join(stateDir, 'sessions');
  const inboxFile = join(stateDir, INBOX_FILE);
  const counts = join(stateDir, 'counters.db');
  if (![sessions, inboxFile, counts].some(existsSync)) throw new UserError(`${stateDir} holds no state to copy`);
  const report: Report = { transcripts: 0, archives: 0, jobs: 0, runs: 0, events: 0, counts: 0, problems: [] };
  // First, since it refuses while a gateway runs on the folder, and keeps one from starting.
  const inbox = existsSync(inboxFile) ? new Sqlite(inboxFile, { upgrade: false }) : undefined;
  try {
    // A fault that matters also fails one of the statements below.
    const connection = await connect(url, () => undefined);
    try {
      await copyTranscripts(connection.db, sessions, report);
      await copyCounts(connection.db, counts, report);
      if (inbox) await copyInbox(connection, inbox, report);
      return report;
    } catch (cause) {
      throw new UserError(`The copy stopped, and is safe to run again: ${messageOf(cause)}`, { cause });
    } finally {
      await connection.close();
    }
  } finally {
    inbox?.close();
  }
}
