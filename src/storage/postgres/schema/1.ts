export const FIRST = `
  CREATE SCHEMA IF NOT EXISTS turnstream;
  CREATE TABLE turnstream.version (version integer NOT NULL);
  INSERT INTO turnstream.version VALUES (0);

  CREATE TABLE turnstream.runs (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, run_id text NOT NULL UNIQUE, session_key text NOT NULL,
    idempotency_id uuid UNIQUE, attempts integer NOT NULL DEFAULT 0, lease integer NOT NULL DEFAULT -1,
    running boolean NOT NULL DEFAULT false, ending text, accepted_at timestamptz NOT NULL, settled_at timestamptz
  );
  CREATE INDEX runs_owed ON turnstream.runs (seq) WHERE settled_at IS NULL;
  CREATE INDEX runs_by_age ON turnstream.runs (settled_at) WHERE settled_at IS NOT NULL;

  CREATE TABLE turnstream.sessions (
    id uuid PRIMARY KEY, session_key text NOT NULL, transcript uuid NOT NULL, gateway bigint, hold uuid
  );
  CREATE TABLE turnstream.archives (
    transcript uuid PRIMARY KEY, session_key text NOT NULL, archived_at timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE turnstream.entries (
    transcript uuid, position integer, entry text NOT NULL, PRIMARY KEY (transcript, position)
  );

  CREATE TABLE turnstream.system_events (
    session uuid, seq bigint GENERATED ALWAYS AS IDENTITY, text text NOT NULL, PRIMARY KEY (session, seq)
  );
  CREATE TABLE turnstream.approvals (
    id uuid PRIMARY KEY, seq bigint GENERATED ALWAYS AS IDENTITY, request text NOT NULL, expires_at timestamptz NOT NULL
  );
  CREATE TABLE turnstream.counters (id uuid PRIMARY KEY, name text NOT NULL, total double precision NOT NULL);
  CREATE TABLE turnstream.copied (id uuid PRIMARY KEY, amount double precision NOT NULL)`;
