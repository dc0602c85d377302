import { defer, map, mergeMap, type Observable, type OperatorFunction } from 'rxjs';
import { Lanes } from './queue.js';
import type { Decision, Ruling } from './types.js';

/** One decision per event, in input order; with `key`, in order per key. Each subscription has lanes of its own. */
export function inOrder<Event, Result>(
  decide: (event: Event) => Observable<Ruling<Event, Result>>,
  key?: (event: Event) => unknown,
): OperatorFunction<Event, Decision<Event, Result>> {
  return (source) =>
    defer(() => {
      const lanes = new Lanes<unknown>();
      return source.pipe(
        mergeMap((event) =>
          lanes.run(
            key?.(event),
            defer(() => decide(event)),
          ),
        ),
        map(({ event, result }) => ({ event, result })),
      );
    });
}
