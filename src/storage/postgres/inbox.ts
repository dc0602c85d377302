import type { PgBoss } from 'pg-boss';
import type { Inbox, Job } from '../../gateway/queue/backend.js';
import { FullError } from '../../sessions/system-events.js';
import { overflow, sortOut, uncrowded, type First } from '../stored-job.js';
import { batched } from './batched.js';
import { QUEUE } from './connect.js';
import { IN_SESSION, json, UNCLAIMED, type Database, type Sql } from './database.js';
import { enqueue, INTAKE, jobIdOf, keyIdOf, type Accepted } from './enqueue.js';
import { deleteExplanations } from './explanations.js';
import type { Leases } from './leases.js';
import { postgresRecords } from './records.js';
import { postgresWaits } from './waits.js';

type Known = First<Pick<Accepted, 'acceptedAt' | 'firstSeq'>>;

interface KnownRow {
  readonly run_id: string;
  readonly session_key: string;
  readonly failed: boolean;
  readonly accepted_at: Date;
  readonly first_seq: string;
}

const KNOWN = 'run_id, session_key, failed, accepted_at, coalesce(first_seq, seq) AS first_seq';

const jobsIn = (fresh: readonly { job: Job }[]): Job[] => fresh.map(({ job }) => job);

function knownOf(row: KnownRow): Known {
  const runId = JSON.parse(row.run_id) as string;
  if (!row.failed) return { runId };
  const sessionKey = JSON.parse(row.session_key) as string;
  return { runId, failed: { sessionKey, acceptedAt: +row.accepted_at, firstSeq: row.first_seq } };
}

/** The first run of each idempotency key that is on record. */
async function knownRuns(sql: Sql, jobs: readonly Job[]): Promise<Map<string, Known>> {
  const keys = jobs.flatMap(({ idempotencyKey, earlierKey }) => [idempotencyKey ?? [], earlierKey ?? []].flat());
  if (keys.length === 0) return new Map();
  const rows = await sql.rows<KnownRow & { place: number }>(
    `SELECT place::int, ${KNOWN} FROM unnest($1::uuid[]) WITH ORDINALITY AS given (idempotency_id, place)
    JOIN turnstream.runs USING (idempotency_id)`,
    keys.map(keyIdOf),
  );
  return new Map(rows.map((row) => [keys[row.place - 1] as string, knownOf(row)]));
}

/** Exact above `safe`. Below it the span of their numbers will do, which takes no counting. */
async function jobsOwed(sql: Sql, safe: number): Promise<number> {
  const [row] = await sql.rows<{ owed: string }>(
    `SELECT CASE WHEN span <= $1 THEN span
      ELSE (SELECT count(*) FROM turnstream.runs WHERE settled_at IS NULL) END AS owed
    FROM (SELECT coalesce(max(seq) - min(seq) + 1, 0) AS span FROM turnstream.runs WHERE settled_at IS NULL) AS owed`,
    safe,
  );
  return Number(row?.owed);
}

/** By session key, for the sessions of these jobs. */
async function jobsOwedIn(sql: Sql, jobs: readonly Job[]): Promise<Map<string, number>> {
  const rows = await sql.rows<{ session: string; owed: number }>(
    `SELECT session, (
      SELECT count(*)::int FROM turnstream.runs
      WHERE left(session_key, 200) = left(session, 200) AND session_key = session AND settled_at IS NULL
    ) AS owed FROM unnest($1::text[]) AS given (session)`,
    [...new Set(jobs.map(({ message }) => json(message.sessionKey)))],
  );
  return new Map(rows.map(({ session, owed }) => [JSON.parse(session) as string, owed]));
}

export function postgresInbox(db: Database, boss: PgBoss, leases: Leases, maxJobs: number): Inbox {
  /** Gives a function that takes room for some of these jobs, or else refuses them. */
  async function roomFor(sql: Sql, all: readonly Job[]): Promise<(jobs: readonly Job[]) => FullError | undefined> {
    const safe = uncrowded(maxJobs) - all.length;
    let size = await jobsOwed(sql, safe);
    const held = size > safe ? await jobsOwedIn(sql, all) : new Map<string, number>();
    const heldBy = (sessionKey: string): number => held.get(sessionKey) ?? 0;
    return (jobs) => {
      const refusal = overflow(jobs, { size, heldBy }, maxJobs);
      if (refusal) return refusal;
      size += jobs.length;
      for (const { message } of jobs) held.set(message.sessionKey, heldBy(message.sessionKey) + 1);
      return undefined;
    };
  }

  async function addAll(sql: Sql, requests: readonly (readonly Job[])[]): Promise<(string[] | FullError)[]> {
    const known = await knownRuns(sql, requests.flat());
    const firstOf = (key: string): Known | undefined => known.get(key);
    const take = await roomFor(
      sql,
      requests.flatMap((jobs) => jobsIn(sortOut(jobs, firstOf).fresh)),
    );
    const accepted: Accepted[] = [];
    const answers = requests.map((jobs) => {
      const { runIds, fresh } = sortOut(jobs, firstOf);
      const refusal = take(jobsIn(fresh));
      if (refusal) return refusal;
      for (const { job, failed } of fresh) {
        if (job.idempotencyKey !== undefined) known.set(job.idempotencyKey, { runId: job.runId });
        accepted.push({ ...failed, job });
      }
      return runIds;
    });
    await enqueue(sql, boss, accepted);
    return answers;
  }

  const add = batched((requests: readonly (readonly Job[])[]) =>
    db.transaction((sql) => addAll(sql, requests), INTAKE),
  );

  async function forget(sql: Sql, session: string, runId: string | null): Promise<{ seq: string }[]> {
    const which = `FROM turnstream.runs WHERE ${IN_SESSION} AND ($2::text IS NULL OR run_id = $2)`;
    // pg-boss's rows first, which is the order in which a job that settles locks them.
    const owed = await sql.rows<{ seq: string }>(`SELECT seq ${which} AND settled_at IS NULL`, session, runId);
    const ids = owed.map(({ seq }) => jobIdOf(seq));
    if (ids.length > 0) await boss.deleteJob(QUEUE, ids, { db: sql });
    const gone = await sql.rows<{ seq: string; run_id: string }>(
      `DELETE ${which} RETURNING seq, run_id`,
      session,
      runId,
    );
    await deleteExplanations(sql, gone, runId === null ? session : null);
    return gone;
  }

  return {
    ...postgresRecords(db),
    ...postgresWaits(db, boss),
    async add(jobs) {
      const answer = await add(jobs);
      if (answer instanceof FullError) throw answer;
      return answer;
    },
    claim: (most, only) => leases.take(most, only),
    settle: (claim, ending, { keepFailed } = {}) => leases.settle(claim, ending, keepFailed),
    release: (claim) => leases.release(claim),
    postpone: (claim, postponement) => leases.release(claim, postponement),
    retry: (runId) =>
      db.transaction(async (sql) => {
        const [row] = await sql.rows<KnownRow & { kept: string | null }>(
          `SELECT ${KNOWN}, kept FROM turnstream.runs WHERE run_id = $1 FOR UPDATE`,
          json(runId),
        );
        if (!row) return 'unknown';
        if (!row.failed) return 'not_failed';
        if (row.kept === null) return 'erased';
        const job = JSON.parse(row.kept) as Job;
        const refusal = (await roomFor(sql, [job]))([job]);
        if (refusal) throw refusal;
        await enqueue(sql, boss, [{ ...knownOf(row).failed, job }]);
        return 'queued';
      }, INTAKE),
    async forget(sessionKey, runId) {
      const only = runId === undefined ? null : json(runId);
      const rows = await db.transaction((sql) => forget(sql, json(sessionKey), only), UNCLAIMED);
      leases.revoke(new Set(rows.map(({ seq }) => seq)));
      return rows.length;
    },
  };
}
