import { exhaustMap, map, pairwise, startWith, timer, type Observable } from 'rxjs';
import type { Inbox } from './backend.js';

const PRUNE_MS = 60_000;

/** Changes only when the clock is set, or the machine is suspended. */
const clockOffset = (): number => Date.now() - performance.now();

/** Cold: forgets settled runs once they are `keepMs` old, for as long as it is subscribed. */
export function pruning(
  inbox: Pick<Inbox, 'prune'>,
  keepMs: number,
  onFault: (error: unknown) => void,
): Observable<void> {
  const prune = async (before: number): Promise<void> => inbox.prune(before);
  return timer(0, Math.min(PRUNE_MS, Math.max(keepMs, 1000))).pipe(
    map(clockOffset),
    startWith(clockOffset()),
    // A clock that has jumped ahead is believed only the second time, since what is pruned does not come back.
    pairwise(),
    exhaustMap((offsets) => prune(Math.round(performance.now() + Math.min(...offsets)) - keepMs).catch(onFault)),
  );
}
