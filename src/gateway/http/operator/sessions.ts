import * as z from 'zod';
import { forgetSession } from '../../upkeep/forget.js';
import { bodyOf, cursorOf, fromStore, pageQuery, queryOf, startedOf, type Route, type RouteContext } from './route.js';

/** A key travels in the body. A URL cannot carry every string, and proxies rewrite its path and log it. */
const session = z.strictObject({ sessionKey: z.string().min(1) });
const historyBody = session.extend({ view: z.enum(['shown', 'model']).default('shown') });

export const sessionRoutes = (context: RouteContext): Route[] => [
  [
    'GET',
    /^\/api\/sessions$/,
    async (request) => {
      const query = queryOf(request, pageQuery);
      const { agent } = startedOf(context);
      const { sessions, next } = await fromStore(() => agent.sessions(query));
      return Response.json({ sessions, next: cursorOf(next) });
    },
  ],
  [
    'POST',
    /^\/api\/sessions\/history$/,
    async (request) => {
      const { sessionKey, view } = await bodyOf(request, historyBody);
      const { agent } = startedOf(context);
      const shown = view === 'shown';
      return Response.json({ messages: await fromStore(() => agent.history(sessionKey, { shown })) });
    },
  ],
  [
    'POST',
    /^\/api\/sessions\/forget$/,
    async (request) => {
      const { sessionKey } = await bodyOf(request, session);
      const { agent, unreached } = startedOf(context);
      const keepers = { backend: context.jobs.backend, agent, unreached };
      return Response.json({ ok: true, ...(await fromStore(() => forgetSession(keepers, sessionKey))) });
    },
  ],
];
