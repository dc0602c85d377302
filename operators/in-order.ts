import { defer, map, type Observable, type OperatorFunction } from 'rxjs';
import type { AttributedDecision, Decision } from './types.js';
import { mergeMany } from '../src/async/merge-many.js';
import { Lanes } from '../src/async/queue.js';

/** One decision per event, in input order; with `key`, in order per key. Each subscription has lanes of its own. */
export function inOrder<Event, Result>(
  decide: (event: Event) => Observable<AttributedDecision<Event, Result>>,
  key?: (event: Event) => unknown,
): OperatorFunction<Event, Decision<Event, Result>> {
  return (source) =>
    defer(() => {
      const lanes = new Lanes<unknown>();
      return source.pipe(
        mergeMany((event) =>
          lanes.run(
            key?.(event),
            defer(() => decide(event)),
          ),
        ),
        map(({ event, result }) => ({ event, result })),
      );
    });
}
