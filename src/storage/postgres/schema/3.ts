import { describeOldRun } from '../../old-runs.js';
import { idOf, type Sql } from '../database.js';

/** `facts` and `link` are a run's `Described`. `told` is set on a failed run whose caller has heard of that. */
const COLUMNS = `
  ALTER TABLE turnstream.runs ADD facts text, ADD link uuid, ADD told boolean NOT NULL DEFAULT false;
  CREATE INDEX runs_by_link ON turnstream.runs (link) WHERE link IS NOT NULL`;

/**
 * The runs that may have something to say: those whose job is kept, answers, and isolated runs. So most of a long
 * history is not rewritten. With the sessions in a store of the user's own, any run may have been isolated.
 */
const OLD_RUNS = `
  DECLARE old_runs CURSOR FOR
  SELECT seq, run_id, runs.session_key, coalesce(kept, job.data ->> 'job') AS job FROM turnstream.runs
  LEFT JOIN turnstream_queue.job ON job.id = lpad(seq::text, 32, '0')::uuid
  LEFT JOIN turnstream.sessions ON sessions.session_key = left(runs.session_key, -1) || ':run:' || substr(run_id, 2)
  WHERE settled_at IS NULL OR kept IS NOT NULL OR strpos(run_id, '.answers.') > 0 OR sessions.id IS NOT NULL
    OR NOT EXISTS (SELECT FROM turnstream.sessions)`;

const DESCRIBE = `
  UPDATE turnstream.runs SET facts = given.facts, link = given.link
  FROM unnest($1::bigint[], $2::text[], $3::uuid[]) AS given (seq, facts, link)
  WHERE runs.seq = given.seq AND (given.facts IS NOT NULL OR given.link IS NOT NULL)`;

/** The jobs are parsed here, since PostgreSQL's JSON functions refuse a NUL. */
export async function linkRuns(sql: Sql): Promise<void> {
  await sql.rows(COLUMNS);
  // In a new database, pg-boss has yet to make its tables.
  if ((await sql.rows('SELECT FROM turnstream.runs LIMIT 1')).length === 0) return;
  await sql.rows(`SET LOCAL cursor_tuple_fraction = 1; ${OLD_RUNS}`);
  const next = () =>
    sql.rows<{ seq: string; run_id: string; session_key: string; job: string | null }>('FETCH 500 old_runs');
  for (let rows = await next(); rows.length > 0; rows = await next()) {
    const runs = rows.map((row) =>
      describeOldRun(JSON.parse(row.run_id) as string, JSON.parse(row.session_key) as string, row.job),
    );
    const links = runs.map(({ link }) => link && idOf(link));
    await sql.rows(
      DESCRIBE,
      rows.map(({ seq }) => seq),
      runs.map(({ facts }) => facts),
      links,
    );
  }
  await sql.rows('CLOSE old_runs');
}
