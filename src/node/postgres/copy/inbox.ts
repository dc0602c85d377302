import type { Job, RunRecord } from '../../../gateway/backend.js';
import type { Database as Sqlite } from '../../sqlite/database.js';
import type { Connection } from '../connect.js';
import { json, type Sql } from '../database.js';
import { enqueue, INTAKE, keyIdOf, type Accepted } from '../enqueue.js';
import { insertEvent } from '../system-events.js';
import { newlyCopied } from './ledger.js';
import type { Report } from './report.js';

const PAGE = 200;

interface Rows {
  jobs: { job: string; attempts: number; accepted_at: number };
  runs: { key: string | null; record: string };
  system_events: { id: number; session: string; text: string };
}

/** Oldest first. */
function* pagesOf<Table extends keyof Rows>(source: Sqlite, table: Table): Generator<Rows[Table][]> {
  const select = source.prepare<Rows[Table] & { place: number }>(
    `SELECT rowid AS place, * FROM ${table} WHERE rowid > ? ORDER BY rowid LIMIT ${PAGE}`,
  );
  for (let rows = select.all(0); rows.length > 0; rows = select.all(rows.at(-1)?.place ?? 0)) yield rows;
}

async function copyRuns(sql: Sql, rows: readonly Rows['runs'][]): Promise<number> {
  const runs = rows.map(({ key, record }) => {
    const { runId, sessionKey, attempts, acceptedAt, settledAt, ...ending } = JSON.parse(record) as RunRecord;
    return {
      run_id: json(runId),
      session_key: json(sessionKey),
      key: key && keyIdOf(JSON.parse(key) as string),
      attempts,
      ending: json(ending),
      accepted: acceptedAt,
      settled: settledAt,
    };
  });
  const added = await sql.rows(
    `INSERT INTO turnstream.runs (run_id, session_key, idempotency_id, attempts, ending, accepted_at, settled_at)
    SELECT run_id, session_key, key, attempts, ending, to_timestamp(accepted / 1000), to_timestamp(settled / 1000)
    FROM json_to_recordset($1)
      AS given (run_id text, session_key text, key uuid, attempts int, ending text, accepted float8, settled float8)
    ON CONFLICT DO NOTHING RETURNING 1`,
    json(runs),
  );
  return added.length;
}

/** Leaves out a job whose sender has repeated it to the database's gateways. */
async function stillOwed(sql: Sql, rows: readonly Rows['jobs'][]): Promise<Accepted[]> {
  const owed: Accepted[] = [];
  for (const row of rows) {
    const job = JSON.parse(row.job) as Job;
    if (!(await newlyCopied(sql, ['job', job.runId]))) continue;
    const twin = 'SELECT FROM turnstream.runs WHERE run_id = $1 OR idempotency_id = $2';
    const twins = await sql.rows(twin, json(job.runId), keyIdOf(job.idempotencyKey));
    if (twins.length === 0) owed.push({ job, attempts: row.attempts, acceptedAt: row.accepted_at });
  }
  return owed;
}

/** Jobs go last, since a running gateway starts them at once. */
export async function copyInbox({ db, boss }: Connection, source: Sqlite, report: Report): Promise<void> {
  for (const rows of pagesOf(source, 'runs')) report.runs += await db.transaction((sql) => copyRuns(sql, rows), INTAKE);
  for (const rows of pagesOf(source, 'system_events')) {
    await db.transaction(async (sql) => {
      for (const { id, session, text } of rows) {
        if (!(await newlyCopied(sql, ['event', id, session, text]))) continue;
        await insertEvent(sql, JSON.parse(session) as string, JSON.parse(text) as string);
        report.events++;
      }
    }, INTAKE);
  }
  for (const rows of pagesOf(source, 'jobs')) {
    await db.transaction(async (sql) => {
      const owed = await stillOwed(sql, rows);
      await enqueue(sql, boss, owed);
      report.jobs += owed.length;
    }, INTAKE);
  }
}
