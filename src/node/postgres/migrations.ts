import type { Database, Sql } from './database.js';

/** Entry n takes the schema from version n to n + 1. One that has been released is never edited. */
const MIGRATIONS = [
  `CREATE SCHEMA IF NOT EXISTS turnstream;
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
  CREATE TABLE turnstream.copied (id uuid PRIMARY KEY, amount double precision NOT NULL)`,
];

async function versionIn(sql: Sql): Promise<number> {
  const found = await sql.rows("SELECT FROM pg_tables WHERE schemaname = 'turnstream' AND tablename = 'version'");
  if (found.length === 0) return 0;
  return (await sql.rows<{ version: number }>('SELECT version FROM turnstream.version'))[0]?.version ?? 0;
}

async function checkServer(sql: Sql): Promise<void> {
  const [{ release, encoding } = { release: 0, encoding: '' }] = await sql.rows<{ release: number; encoding: string }>(
    "SELECT current_setting('server_version_num')::int / 10000 AS release, getdatabaseencoding() AS encoding",
  );
  if (release < 14) throw new Error(`it is PostgreSQL ${release}, and 14 or later is needed`);
  if (encoding !== 'UTF8') throw new Error(`its encoding is ${encoding}. Create it with ENCODING 'UTF8'`);
}

/** All or nothing, and safe when several gateways start at once. */
export function migrate(db: Database): Promise<void> {
  return db.transaction(async (sql) => {
    await checkServer(sql);
    const version = await versionIn(sql);
    if (version > MIGRATIONS.length) {
      throw new Error(
        `it has version ${version}, and this release reads up to ${MIGRATIONS.length}. Upgrade turnstream`,
      );
    }
    if (version === MIGRATIONS.length) return;
    for (const migration of MIGRATIONS.slice(version)) await sql.rows(migration);
    await sql.rows('UPDATE turnstream.version SET version = $1', MIGRATIONS.length);
  }, 'migrations');
}
