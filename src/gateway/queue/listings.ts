// Whole lists, read a page at a time.
import type { SessionInfo, SessionQuery } from '../../sessions/store.js';
import type { Agent } from '../../agent/create-agent.js';
import type { Inbox, RunQuery, RunRecord } from './backend.js';

export const LARGEST_PAGE = 1000;

export async function* runsIn(inbox: Inbox, query: Pick<RunQuery, 'status' | 'sessionKey'>): AsyncGenerator<RunRecord> {
  let after: string | undefined;
  do {
    const page = await inbox.list({ ...query, after, limit: LARGEST_PAGE });
    yield* page.runs;
    after = page.next;
  } while (after !== undefined);
}

export async function* sessionsOf(agent: Agent, query: Pick<SessionQuery, 'parent'> = {}): AsyncGenerator<SessionInfo> {
  let after: string | undefined;
  do {
    const page = await agent.sessions({ ...query, after, limit: LARGEST_PAGE });
    yield* page.sessions;
    after = page.next;
  } while (after !== undefined);
}
