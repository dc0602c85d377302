import type { Inbox } from '../queue/backend.js';
import type { Keepers } from './forget.js';
import { sessionsOf } from '../queue/listings.js';

/** Sessions that are forgotten together share a pass over the files that hold their text. */
const TOGETHER = 32;

/** A failed job counts, since it may be run again, and only its transcript says which of its tools have run. */
async function hasWork(inbox: Inbox, sessionKey: string): Promise<boolean> {
  for (const status of ['owed', 'failed'] as const) {
    if ((await inbox.list({ status, sessionKey, limit: 1 })).runs.length > 0) return true;
  }
  const isolated = (await inbox.linkedTo(sessionKey)).filter(({ parentSession }) => parentSession === undefined);
  return isolated.some(({ settledAt, status }) => settledAt === undefined || status === 'failed');
}

/**
 * Forgets the sessions with no write since `idleSince`, and gives their number. Gateways may do so at the same time,
 * since the agent looks again under the session's lock. It deletes no job, since one may arrive at any moment.
 */
export async function forgetIdle(
  { agent, backend }: Keepers,
  idleSince: number,
  { signal, onError }: { readonly signal: AbortSignal; readonly onError: (error: unknown) => void },
): Promise<number> {
  async function forgetOne(sessionKey: string): Promise<number> {
    if (await hasWork(backend.inbox, sessionKey)) return 0;
    // One that cannot be deleted must not keep all those after it.
    return agent.forget(sessionKey, { idleSince }).then(
      (deleted) => deleted.length,
      (error: unknown) => (onError(error), 0),
    );
  }
  let count = 0;
  const idle: string[] = [];
  const forgetThem = async (): Promise<void> => {
    for (const deleted of await Promise.all(idle.splice(0).map(forgetOne))) count += deleted;
  };
  for await (const { sessionKey, updatedAt } of sessionsOf(agent)) {
    if (signal.aborted) return count;
    if (updatedAt < idleSince && idle.push(sessionKey) === TOGETHER) await forgetThem();
  }
  await forgetThem();
  return count;
}
