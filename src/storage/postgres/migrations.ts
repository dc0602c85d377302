import type { Database, Sql } from './database.js';
import { FIRST } from './schema/1.js';
import { RUNS_THAT_WAIT } from './schema/2-runs.js';
import { OWNED_SESSIONS } from './schema/2-sessions.js';
import { linkRuns } from './schema/3.js';
import { SESSIONS_BY_KEY } from './schema/4-sessions.js';
import { BOOKMARKS, EXPLANATIONS, FORGOTTEN, PRIORITIES } from './schema/4.js';

/** Entry n takes the schema from version n to n + 1. One that has been released is never edited. */
const MIGRATIONS = [
  FIRST,
  `${RUNS_THAT_WAIT}; ${OWNED_SESSIONS}`,
  linkRuns,
  `${BOOKMARKS}; ${EXPLANATIONS}; ${PRIORITIES}; ${SESSIONS_BY_KEY}; ${FORGOTTEN}`,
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

/** The schema's version. Throws if this release cannot use the database. */
export async function usableVersion(sql: Sql): Promise<number> {
  await checkServer(sql);
  const version = await versionIn(sql);
  if (version <= MIGRATIONS.length) return version;
  throw new Error(`it has version ${version}, and this release reads up to ${MIGRATIONS.length}. Upgrade turnstream`);
}

/** All or nothing, and safe when several gateways start at once. */
export function migrate(db: Database): Promise<void> {
  return db.transaction(async (sql) => {
    const version = await usableVersion(sql);
    if (version === MIGRATIONS.length) return;
    for (const step of MIGRATIONS.slice(version)) await (typeof step === 'string' ? sql.rows(step) : step(sql));
    await sql.rows('UPDATE turnstream.version SET version = $1', MIGRATIONS.length);
  }, 'migrations');
}
