import { admitText, type SystemEvents } from '../../sessions/system-events.js';
import type { Database } from './database.js';

export function sqliteSystemEvents(db: Database): SystemEvents {
  const select = db.prepare<{ id: number; text: string }>(
    'SELECT id, text FROM system_events WHERE session = ? ORDER BY id',
  );
  const insert = db.prepare('INSERT INTO system_events (session, text) VALUES (?, ?)');
  const remove = db.prepare('DELETE FROM system_events WHERE session = ? AND id = ?');

  const waiting = (sessionKey: string): { id: string; text: string }[] =>
    select
      .all(JSON.stringify(sessionKey))
      .map(({ id, text }) => ({ id: String(id), text: JSON.parse(text) as string }));

  return {
    add: (sessionKey, text) =>
      db.write(() => {
        const before = waiting(sessionKey);
        const outcome = admitText(before, text);
        // A repeat gets a new id, or a turn that is reading the first would remove both.
        if (outcome === 'coalesced') remove.run(JSON.stringify(sessionKey), before.at(-1)?.id ?? null);
        insert.run(JSON.stringify(sessionKey), JSON.stringify(text));
        return outcome;
      }),
    waiting: (sessionKey) => db.read(() => waiting(sessionKey)),
    remove: (sessionKey, ids) =>
      db.write(() => {
        for (const id of ids) remove.run(JSON.stringify(sessionKey), id);
        db.scrubSoon();
      }),
  };
}
