import type { ForgottenAt } from '../../hooks/forgetting.js';
import { idOf, type Sql } from './database.js';

const KEYS_AT_ONCE = 5000;

const SELECT = `
  SELECT place::int - 1 AS index, at
  FROM unnest($1::uuid[]) WITH ORDINALITY AS asked (id, place) JOIN turnstream.forgotten USING (id)`;

export const postgresForgottenAt =
  (sql: Sql): ForgottenAt =>
  async (sessionKeys) => {
    const times = new Map<string, number>();
    for (let from = 0; from < sessionKeys.length; from += KEYS_AT_ONCE) {
      const ids = sessionKeys.slice(from, from + KEYS_AT_ONCE).map((key) => idOf(key));
      for (const { index, at } of await sql.rows<{ index: number; at: Date }>(SELECT, ids)) {
        times.set(sessionKeys[from + index] as string, at.getTime());
      }
    }
    return times;
  };
