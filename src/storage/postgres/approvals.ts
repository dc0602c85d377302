import type { ApprovalRequest } from '../../guard/turn/events.js';
import type { PendingApprovals } from '../../agent/approvals/waiting.js';
import { idOf, json, type Database } from './database.js';

export function postgresApprovals(db: Database): PendingApprovals {
  return {
    async add(request) {
      // Those that a dead gateway left behind go here.
      await db.once.rows(
        `WITH expired AS (DELETE FROM turnstream.approvals WHERE expires_at < now())
        INSERT INTO turnstream.approvals (id, request, expires_at) VALUES ($1, $2, now() + $3 * interval '1 ms')`,
        idOf(request.id),
        json(request),
        request.timeoutMs,
      );
    },
    async list() {
      const rows = await db.rows<{ request: string }>(
        'SELECT request FROM turnstream.approvals WHERE expires_at >= now() ORDER BY seq',
      );
      return rows.map(({ request }) => JSON.parse(request) as ApprovalRequest);
    },
    remove: async (id) =>
      (await db.once.rows('DELETE FROM turnstream.approvals WHERE id = $1 RETURNING 1', idOf(id))).length > 0,
  };
}
