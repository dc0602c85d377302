import * as z from 'zod';
import type { Inbox } from '../../queue/backend.js';
import { HttpError } from '../../../http/body.js';
import type { Jobs } from '../../queue/jobs.js';
import { runsIn } from '../../queue/listings.js';
import { bodyOf, cursorOf, pageQuery, queryOf, type Route, type RouteContext } from './route.js';

const listQuery = pageQuery.extend({
  status: z.enum(['failed', 'owed']).default('failed'),
  sessionKey: z.string().min(1).optional(),
});

/** Strict, so that what was meant as a filter does not retry everything. */
const noFields = z.strictObject({});

const REFUSALS = {
  unknown: [404, 'no such run'],
  not_failed: [409, 'only a failed run can be retried'],
  erased: [410, 'its message was erased when it failed, since gateway.keepFailed was false'],
} as const;

export interface Retried {
  readonly queued: readonly string[];
  /** Those whose messages were not kept. */
  readonly erased: readonly string[];
  /** Those that were left, since their callers were told of the failure. Absent if there are none. */
  readonly told?: readonly string[];
}

async function retry(jobs: Jobs, runId: string): ReturnType<Inbox['retry']> {
  const result = await jobs.accept(() => jobs.backend.inbox.retry(runId));
  if (result === 'queued') jobs.added$.next();
  return result;
}

async function retryAll(jobs: Jobs): Promise<Retried> {
  const retried: { queued: string[]; erased: string[]; told?: string[] } = { queued: [], erased: [] };
  // One at a time, so that a session's jobs keep their order.
  for await (const { runId, told } of runsIn(jobs.backend.inbox, { status: 'failed' })) {
    const result = told ? 'told' : await retry(jobs, runId);
    if (result !== 'unknown' && result !== 'not_failed') (retried[result] ??= []).push(runId);
  }
  return retried;
}

export const runRoutes = ({ jobs }: RouteContext): Route[] => [
  [
    'GET',
    /^\/api\/runs$/,
    async (request) => {
      const query = queryOf(request, listQuery);
      const { runs, next } = await jobs.ask(() => jobs.backend.inbox.list(query));
      return Response.json({ runs, next: cursorOf(next) });
    },
  ],
  [
    'POST',
    /^\/api\/runs\/retry$/,
    async (request) => {
      await bodyOf(request, noFields);
      return Response.json({ ok: true, ...(await jobs.ask(() => retryAll(jobs))) });
    },
  ],
  [
    'POST',
    /^\/api\/runs\/([^/]+)\/retry$/,
    async (_request, runId) => {
      const result = await retry(jobs, runId);
      if (result === 'queued') return Response.json({ ok: true, runId });
      const [status, message] = REFUSALS[result];
      throw new HttpError(status, message);
    },
  ],
  [
    'GET',
    /^\/api\/runs\/([^/]+)$/,
    async (_request, runId) => {
      const record = await jobs.ask(() => jobs.backend.inbox.status(runId));
      if (!record) throw new HttpError(...REFUSALS.unknown);
      return Response.json(record);
    },
  ],
];
