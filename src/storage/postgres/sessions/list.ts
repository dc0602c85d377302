import { checkCursor, pageOf } from '../../../sessions/listing.js';
import type { SessionPage, SessionQuery } from '../../../sessions/store.js';
import { idOf, type Sql } from '../database.js';

/** An entry from before schema version 2 has no `written_at`, so the newest that holds a time is fetched instead. */
const LIST = `
  SELECT replace(id::text, '-', '') AS cursor, session_key, newest.written_at, CASE WHEN newest.written_at IS NULL THEN (
    SELECT entry FROM turnstream.entries
    WHERE transcript = sessions.transcript AND NOT starts_with(entry, '{"type":"approval"')
    ORDER BY position DESC LIMIT 1
  ) END AS entry
  FROM turnstream.sessions, LATERAL (
    SELECT written_at FROM turnstream.entries WHERE transcript = sessions.transcript ORDER BY position DESC LIMIT 1
  ) AS newest
  WHERE ($1::uuid IS NULL OR id > $1) AND ($2::uuid IS NULL OR parent = $2)
  ORDER BY id LIMIT $3`;

interface Row {
  readonly cursor: string;
  readonly session_key: string;
  readonly written_at: Date | null;
  readonly entry: string | null;
}

/** If the entry does not tell, the session counts as new, so that it is not taken for idle and forgotten. */
function timeIn(entry: string | null): number {
  try {
    const parsed = JSON.parse(entry ?? '{}') as { timestamp?: unknown; message?: { timestamp?: unknown } };
    const { timestamp } = parsed.message ?? parsed;
    return typeof timestamp === 'number' ? timestamp : Date.now();
  } catch {
    return Date.now();
  }
}

/** In the order of the sessions' ids. */
export async function listSessions(
  sql: Sql,
  { after, limit, parent }: SessionQuery & { readonly limit: number },
): Promise<SessionPage> {
  checkCursor(after, /^[a-f\d]{32}$/);
  const rows = await sql.rows<Row>(LIST, after, parent === undefined ? null : idOf(parent), limit + 1);
  const found = rows.map(({ cursor, session_key, written_at, entry }) => ({
    cursor,
    sessionKey: JSON.parse(session_key) as string,
    updatedAt: written_at?.getTime() ?? timeIn(entry),
  }));
  return pageOf(found, limit);
}
