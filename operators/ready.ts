import { mergeMap, of, type Observable } from 'rxjs';

/** What a wait gives when there is nothing to wait for. */
export const READY: Observable<undefined> = of(undefined);

/**
 * `work`, once `wait$` has emitted. Most waits are over before they begin, and then this adds no operator, each of
 * which holds a kilobyte for as long as the work lasts. It may call `work` at once, so call it at subscription.
 */
export const after = <Value>(wait$: Observable<unknown>, work: () => Observable<Value>): Observable<Value> =>
  wait$ === READY ? work() : wait$.pipe(mergeMap(work));
