import type { Inbox } from './backend.js';
import { isolatedRun } from './family.js';
import { forgetTraces, type Keepers } from './forget.js';
import { sessionsOf } from './listings.js';

/** A failed job counts, since it may be run again, and only its transcript says which of its tools have run. */
async function hasWork(inbox: Inbox, sessionKey: string): Promise<boolean> {
  for (const status of ['owed', 'failed'] as const) {
    if ((await inbox.list({ status, sessionKey, limit: 1 })).runs.length > 0) return true;
  }
  const isolated = isolatedRun(sessionKey);
  const run = isolated && (await inbox.status(isolated.runId));
  return run !== undefined && (run.settledAt === undefined || run.status === 'failed');
}

/**
 * Forgets the sessions with no write since `idleSince`, and gives their number. Gateways may do so at the same time,
 * since the agent looks again under the session's lock. It leaves the inbox alone, where a job may arrive at any moment.
 */
export async function forgetIdle(
  keepers: Keepers,
  idleSince: number,
  { signal, onError }: { readonly signal: AbortSignal; readonly onError: (error: unknown) => void },
): Promise<number> {
  const { agent } = keepers;
  let count = 0;
  for await (const { sessionKey, updatedAt } of sessionsOf(agent)) {
    if (signal.aborted) break;
    if (updatedAt >= idleSince || (await hasWork(keepers.backend.inbox, sessionKey))) continue;
    try {
      const sessionKeys = await agent.forget(sessionKey, { idleSince });
      if (sessionKeys.length > 0) await forgetTraces(keepers, sessionKeys);
      count += sessionKeys.length;
    } catch (error) {
      // One that cannot be deleted must not keep all those after it.
      onError(error);
    }
  }
  return count;
}
