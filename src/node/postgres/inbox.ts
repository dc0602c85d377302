import type { PgBoss } from 'pg-boss';
import type { Ending, Inbox, Job, RunRecord } from '../../gateway/backend.js';
import { FullError } from '../../plugins/system-events.js';
import { batched } from './batched.js';
import { json, type Database, type Sql } from './database.js';
import { enqueue, INTAKE, keyIdOf } from './enqueue.js';
import type { Leases } from './leases.js';

const PRUNED_AT_ONCE = 2000;

interface RunRow {
  readonly session_key: string;
  readonly attempts: number;
  readonly running: boolean;
  readonly ending: string | null;
  readonly accepted_at: Date;
  readonly settled_at: Date | null;
}

/** The first run of each idempotency key that is on record. */
async function knownRuns(sql: Sql, jobs: readonly Job[]): Promise<Map<string, string>> {
  const keys = jobs.flatMap(({ idempotencyKey }) => idempotencyKey ?? []);
  if (keys.length === 0) return new Map();
  const rows = await sql.rows<{ place: number; run_id: string }>(
    `SELECT place::int, run_id FROM unnest($1::uuid[]) WITH ORDINALITY AS given (idempotency_id, place)
    JOIN turnstream.runs USING (idempotency_id)`,
    keys.map(keyIdOf),
  );
  return new Map(rows.map(({ place, run_id: runId }) => [keys[place - 1] as string, JSON.parse(runId) as string]));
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

export function postgresInbox(db: Database, boss: PgBoss, leases: Leases, maxJobs: number): Inbox {
  async function addAll(sql: Sql, requests: readonly (readonly Job[])[]): Promise<(string[] | FullError)[]> {
    const known = await knownRuns(sql, requests.flat());
    const owed = await jobsOwed(sql, maxJobs - requests.flat().length);
    const accepted: { job: Job }[] = [];
    const answers = requests.map((jobs) => {
      const fresh: Job[] = [];
      const keyed = new Map<string, string>();
      const runIds = jobs.map((job) => {
        const { idempotencyKey: key, runId } = job;
        const first = key === undefined ? undefined : (known.get(key) ?? keyed.get(key));
        if (first !== undefined) return first;
        if (key !== undefined) keyed.set(key, runId);
        fresh.push(job);
        return runId;
      });
      const size = owed + accepted.length;
      if (fresh.length > 0 && size + fresh.length > maxJobs) {
        return new FullError(`The inbox holds ${size} of ${maxJobs} jobs (gateway.maxJobs)`);
      }
      for (const [key, runId] of keyed) known.set(key, runId);
      for (const job of fresh) accepted.push({ job });
      return runIds;
    });
    await enqueue(sql, boss, accepted);
    return answers;
  }

  const add = batched((requests: readonly (readonly Job[])[]) =>
    db.transaction((sql) => addAll(sql, requests), INTAKE),
  );

  return {
    async add(jobs) {
      const answer = await add(jobs);
      if (answer instanceof FullError) throw answer;
      return answer;
    },
    claim: (most) => leases.take(most),
    settle: (claim, ending) => leases.settle(claim, ending),
    release: (claim) => leases.release(claim),
    async status(runId): Promise<RunRecord | undefined> {
      const [row] = await db.rows<RunRow>('SELECT * FROM turnstream.runs WHERE run_id = $1', json(runId));
      if (!row) return undefined;
      const { attempts, running, ending, accepted_at: accepted, settled_at: settled } = row;
      const about = { runId, sessionKey: JSON.parse(row.session_key) as string, attempts, acceptedAt: +accepted };
      if (!ending || !settled) return { ...about, status: running ? 'running' : 'queued' };
      return { ...about, settledAt: +settled, ...(JSON.parse(ending) as Ending) };
    },
    async prune(before) {
      const forget = `DELETE FROM turnstream.runs WHERE seq = ANY (ARRAY(
        SELECT seq FROM turnstream.runs WHERE settled_at < to_timestamp($1) LIMIT $2 FOR UPDATE SKIP LOCKED)) RETURNING 1`;
      while ((await db.rows(forget, Math.max(before, 0) / 1000, PRUNED_AT_ONCE)).length === PRUNED_AT_ONCE);
    },
  };
}
