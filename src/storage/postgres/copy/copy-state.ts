import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { messageOf, UserError } from '../../../errors/errors.js';
import { Database as Sqlite } from '../../sqlite/database.js';
import { copiedMark, INBOX_FILE } from '../../sqlite/index.js';
import { connect } from '../connect.js';
import { COUNTERS_FILE, fileCounters } from '../../sqlite/counters.js';
import { addCount } from '../counters.js';
import type { Database } from '../database.js';
import { copyInbox } from './inbox.js';
import { newlyCopied, type Report } from './ledger.js';
import { copyTranscripts } from './transcripts.js';

/** Adds to the database what it lacks of a state folder, whose contents stay as they are. */
export async function copyState(stateDir: string, url: string): Promise<Report> {
  const sessions = join(stateDir, 'sessions');
  const inboxFile = join(stateDir, INBOX_FILE);
  const counts = join(stateDir, COUNTERS_FILE);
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
      if (!inbox) return report;
      // Before any job, since a copy that stops half way has handed some over.
      writeFileSync(copiedMark(inboxFile), '');
      await copyInbox(connection, inbox, report);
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

async function copyCounts(db: Database, file: string, report: Report): Promise<void> {
  if (!existsSync(file)) return;
  // Refuses a newer format.
  await fileCounters(file).get('');
  const source = new Libsql(file);
  const rows = source.prepare('SELECT name, total FROM counters').all([]) as { name: string; total: number }[];
  source.close();
  for (const { name, total } of rows) {
    report.counts += await db.transaction(async (sql) => {
      const fresh = await newlyCopied(sql, ['count', name], total);
      if (fresh === 0) return 0;
      await addCount(sql, JSON.parse(name) as string, fresh);
      return 1;
    }, 'counts');
  }
}
