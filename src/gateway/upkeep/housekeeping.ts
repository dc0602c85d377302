import { defer, exhaustMap, finalize, map, merge, pairwise, repeat, startWith, timer, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { eraseMissed } from '../../hooks/forgetting.js';
import type { Logger } from '../../../operators/types.js';
import { scheduleOf } from '../../agent/create-agent.js';
import { expireApprovals } from '../../agent/deferred.js';
import { unlessStoreLacks } from '../../agent/sessions.js';
import { beingAnswered } from '../queue/answers.js';
import type { Inbox } from '../queue/backend.js';
import { sessionsOf } from '../queue/listings.js';
import type { Keepers } from './forget.js';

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

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** A sweep lists every session, so it comes only as often as it must to be late by a tenth of `idleMs` at most. */
const sweepMs = (idleMs?: number): number =>
  idleMs === undefined ? MINUTE_MS : Math.min(Math.max(idleMs / 10, 1000), 60 * MINUTE_MS);

/**
 * Cold, and never ends: expires deferred approvals, forgets idle sessions, and erases those that were forgotten while
 * this gateway was down or cut off. `idleMs` is read for each round.
 */
export function housekeeping(keepers: Keepers, idleMs: () => number | undefined, logger: Logger): Observable<unknown> {
  const ended = new AbortController();
  const failed = (what: string) => (error: unknown) => {
    if (!ended.signal.aborted) logger.error(`${what} failed: ${messageOf(error)}`);
  };
  const every = (what: string, chore: () => Promise<void>, ms: () => number): Observable<unknown> =>
    defer(() => chore().catch(failed(what))).pipe(repeat({ delay: () => timer(ms()) }));

  async function expire(): Promise<void> {
    // An answer that was given in time may still be queued after the deadline, and needs its approval then.
    const spared = await beingAnswered(keepers.backend.inbox);
    await unlessStoreLacks(expireApprovals(scheduleOf(keepers.agent), spared));
  }

  async function sweep(): Promise<void> {
    const ms = idleMs();
    if (ms === undefined) return;
    const onError = failed('Forgetting an idle session');
    const count = await forgetIdle(keepers, Date.now() - ms, { signal: ended.signal, onError });
    if (count > 0) logger.info?.(`Forgot idle sessions (retention.idleMs): ${count}`);
  }

  async function catchUp(): Promise<void> {
    const { forgottenAt } = keepers.backend;
    if (forgottenAt) await eraseMissed(scheduleOf(keepers.agent).setup.registry, forgottenAt);
  }

  const expiring$ = every('Expiring approvals', expire, () => MINUTE_MS);
  const forgetting$ = every('Forgetting idle sessions', sweep, () => sweepMs(idleMs()));
  const erasing$ = every('Erasing sessions that were forgotten elsewhere', catchUp, () => DAY_MS);
  return merge(expiring$, forgetting$, erasing$).pipe(finalize(() => ended.abort()));
}

/** Changes only when the clock is set, or the machine is suspended. */
const clockOffset = (): number => Date.now() - performance.now();

/** Cold: forgets settled runs once they are `keepMs` old, for as long as it is subscribed. */
export function pruning(
  inbox: Pick<Inbox, 'prune'>,
  keepMs: number,
  onFault: (error: unknown) => void,
): Observable<void> {
  const prune = async (before: number): Promise<void> => inbox.prune(before);
  return timer(0, Math.min(MINUTE_MS, Math.max(keepMs, 1000))).pipe(
    map(clockOffset),
    startWith(clockOffset()),
    // A clock that has jumped ahead is believed only the second time, since what is pruned does not come back.
    pairwise(),
    exhaustMap((offsets) => prune(Math.round(performance.now() + Math.min(...offsets)) - keepMs).catch(onFault)),
  );
}
