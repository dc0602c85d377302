export const BOOKMARKS = `
  CREATE TABLE turnstream.bookmarks (
    channel text, chat text, at double precision NOT NULL, PRIMARY KEY (channel, chat)
  )`;

/** A row goes when the run that it is `kept_with` does. */
export const EXPLANATIONS = `
  CREATE TABLE turnstream.explanations (
    run_id text PRIMARY KEY, session_key text NOT NULL, kept_with text NOT NULL, explanation text NOT NULL,
    at double precision NOT NULL, disagreed integer NOT NULL
  );
  CREATE INDEX explanations_by_run ON turnstream.explanations (kept_with);
  CREATE INDEX explanations_by_session ON turnstream.explanations (left(session_key, 200), at);
  CREATE INDEX explanations_by_age ON turnstream.explanations (at);
  CREATE INDEX explanations_disagreed ON turnstream.explanations (at) WHERE disagreed = 1`;

/** `id` is the digest of a session's key. A row stays for good, since a gateway may be down for any time. */
export const FORGOTTEN = 'CREATE TABLE turnstream.forgotten (id uuid PRIMARY KEY, at timestamptz NOT NULL)';

/** pg-boss orders the queue by its own copy of `priority`. This one orders the jobs behind a gate. */
export const PRIORITIES = `
  ALTER TABLE turnstream.runs ADD priority integer NOT NULL DEFAULT 0, ADD from_person boolean NOT NULL DEFAULT false;
  CREATE INDEX runs_owed_by_session ON turnstream.runs (left(session_key, 200), priority) WHERE settled_at IS NULL;
  DROP INDEX turnstream.runs_by_gate;
  CREATE INDEX runs_by_gate ON turnstream.runs (gate, tries, priority DESC, seq) WHERE gate IS NOT NULL`;
