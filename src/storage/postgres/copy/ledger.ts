import { idOf, type Sql } from '../database.js';

/**
 * Notes that `amount` of something has been copied, and gives how much of it is new. A job or an event is gone from
 * its own table once it is used, and a count moves on, so only this keeps a second run from adding them again.
 */
export async function newlyCopied(sql: Sql, what: readonly unknown[], amount = 1): Promise<number> {
  const [row] = await sql.rows<{ fresh: number }>(
    `WITH old AS (SELECT amount FROM turnstream.copied WHERE id = $1)
    INSERT INTO turnstream.copied VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET amount = greatest(copied.amount, $2)
    RETURNING amount - coalesce((SELECT amount FROM old), 0) AS fresh`,
    idOf(...what),
    amount,
  );
  return row?.fresh ?? 0;
}

/** What one run added to the database. */
export interface Report {
  transcripts: number;
  archives: number;
  jobs: number;
  runs: number;
  events: number;
  counts: number;
  /** What was left out, and why. */
  readonly problems: string[];
}
