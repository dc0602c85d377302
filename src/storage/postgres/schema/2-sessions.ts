// No table is rewritten, and `entries` is not even read, so the upgrade takes no longer for a long history.
export const OWNED_SESSIONS = `
  ALTER TABLE turnstream.sessions ADD parent uuid, ADD deferred text, ADD read_from integer NOT NULL DEFAULT 0;
  CREATE INDEX sessions_by_parent ON turnstream.sessions (parent, id) WHERE parent IS NOT NULL;
  CREATE INDEX sessions_deferring ON turnstream.sessions (id) WHERE deferred IS NOT NULL;
  CREATE INDEX archives_by_session ON turnstream.archives USING hash (session_key);

  ALTER TABLE turnstream.entries ADD written_at timestamptz;
  ALTER TABLE turnstream.entries ALTER written_at SET DEFAULT now()`;
