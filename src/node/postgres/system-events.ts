import { admitText, type SystemEvents } from '../../plugins/system-events.js';
import { idOf, json, type Database, type Sql } from './database.js';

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
        const outcome = admitText(await waiting(sql, sessionKey), text);
        if (outcome === 'queued') await insertEvent(sql, sessionKey, text);
        return outcome;
      }, `events:${sessionKey}`),
    waiting: (sessionKey) => waiting(db, sessionKey),
    async remove(sessionKey, ids) {
      const remove = 'DELETE FROM turnstream.system_events WHERE session = $1 AND seq::text = ANY ($2)';
      await db.rows(remove, idOf(sessionKey), ids);
    },
  };
}
