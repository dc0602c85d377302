import { first, tap, type Observable, type OperatorFunction } from 'rxjs';
import { askInOrder } from './ask.js';
import type { Dispatch } from './dispatch.js';
import { inOrder } from './in-order.js';
import { prepare, type Handlers, type HookOptions } from './options.js';
import type { AttributedDecision, Decision, Handler } from './types.js';

export interface ClaimResult {
  readonly handled: boolean;
}

/** Stands in for an `onError: 'block'` handler that failed, so that the event goes no further. */
export const claimed = (): ClaimResult => ({ handled: true });

/** Cold: offers the event until a handler claims it, and emits the decision once. */
export function claim<Event, Result extends ClaimResult>(
  handlers: readonly Handler<Event, Result>[],
  event: Event,
  dispatch: Dispatch<Event, Result>,
): Observable<AttributedDecision<Event, Result>> {
  const unclaimed = { event, result: undefined, stoppedBy: undefined };
  const claimed$ = askInOrder(handlers, () => unclaimed, dispatch).pipe(
    first(({ result }) => result.handled, unclaimed),
  );
  if (!dispatch.traced) return claimed$;
  return claimed$.pipe(
    tap((last) => 'handler' in last && dispatch.skipAfter(handlers, last.handler, event, 'claimed it')),
  );
}

/**
 * Claiming mode: one handler at a time, until one answers `handled: true`. Emits one decision per event, whose
 * result is the claim, or undefined.
 *
 * @example
 * messages$.pipe(claimingHook([(message) => ({ handled: message.channel === 'telegram' })]));
 */
export function claimingHook<Event, Result extends ClaimResult, Context extends object = object>(
  handlers: Handlers<Event, Result, Context>,
  options: Omit<HookOptions<Event, Result, Context>, 'veto'> = {},
): OperatorFunction<Event, Decision<Event, Result>> {
  const { listFor, dispatchFor } = prepare<Event, Result, Context>(
    'claimingHook',
    handlers,
    options,
    ['key'],
    claimed as () => Result,
  );
  return inOrder((event) => claim(listFor(event), event, dispatchFor(event)), options.key);
}
