import { admitText, type SystemEvents } from '../../sessions/system-events.js';
import { idOf, json, type Database, type Sql } from './database.js';

const REMOVE = 'DELETE FROM turnstream.system_events WHERE session = $1 AND seq::text = ANY ($2)';

async function waiting(sql: Sql, sessionKey: string): Promise<{ id: string; text: string }[]> {
  const rows = await sql.rows<{ seq: string; text: string }>(
    'SELECT seq, text FROM turnstream.system_events WHERE session = $1 ORDER BY seq',
    idOf(sessionKey),
  );
  return rows.map(({ seq, text }) => ({ id: seq, text: JSON.parse(text) as string }));
}

export async function insertEvent(sql: Sql, sessionKey: string, text: string): Promise<void> {
  await sql.rows('INSERT INTO turnstream.system_events (session, text) VALUES ($1, $2)', idOf(sessionKey), json(text));
}

export function postgresSystemEvents(db: Database): SystemEvents {
  return {
    add: (sessionKey, text) =>
      db.transaction(async (sql) => {
        const earlier = await waiting(sql, sessionKey);
        const outcome = admitText(earlier, text);
        // A repeat gets a new id, or a turn that has read the first would remove it unseen.
        if (outcome === 'coalesced') await sql.rows(REMOVE, idOf(sessionKey), [earlier.at(-1)?.id]);
        await insertEvent(sql, sessionKey, text);
        return outcome;
      }, `events:${sessionKey}`),
    waiting: (sessionKey) => waiting(db, sessionKey),
    async remove(sessionKey, ids) {
      await db.rows(REMOVE, idOf(sessionKey), ids);
    },
  };
}
