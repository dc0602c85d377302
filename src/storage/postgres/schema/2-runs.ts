/**
 * `first_seq` is the `seq` that a run had before it was queued again, and `kept` is a failed job's message. `alone`
 * says that the gateway that runs it has no other job. The pause itself is pg-boss's, and `due_at` only reports it.
 *
 * A failed run is found by its text, since PostgreSQL's JSON functions refuse a NUL. Version 1 wrote `status` first.
 */
export const RUNS_THAT_WAIT = `
  ALTER TABLE turnstream.runs
    ADD COLUMN first_seq bigint, ADD COLUMN failed boolean NOT NULL DEFAULT false, ADD COLUMN kept text,
    ADD COLUMN alone boolean NOT NULL DEFAULT false, ADD COLUMN wait text, ADD COLUMN due_at timestamptz,
    ADD COLUMN gate text, ADD COLUMN tries integer NOT NULL DEFAULT 0;
  UPDATE turnstream.runs SET failed = true WHERE starts_with(ending, '{"status":"failed"');
  CREATE INDEX runs_failed ON turnstream.runs (coalesce(first_seq, seq)) WHERE failed;
  CREATE INDEX runs_by_session ON turnstream.runs (left(session_key, 200), seq);
  CREATE INDEX runs_by_gate ON turnstream.runs (gate, tries, seq) WHERE gate IS NOT NULL`;
