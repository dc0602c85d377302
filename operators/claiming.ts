import { first, tap, type Observable, type OperatorFunction } from 'rxjs';
import { askInTurn } from './ask-in-turn.js';
import type { Dispatch } from './dispatch.js';
import { inOrder } from './in-order.js';
import { prepare, type Handlers, type HookOptions } from './options.js';
import type { Decision, Handler, Ruling } from './types.js';

export interface Claim {
  readonly handled: boolean;
}

/** Cold: offers the event until a handler claims it, and emits the ruling once. */
export function claim<Event, Result extends Claim>(
  handlers: readonly Handler<Event, Result>[],
  event: Event,
  dispatch: Dispatch<Event, Result>,
): Observable<Ruling<Event, Result>> {
  const unclaimed = { event, result: undefined, handler: undefined };
  const ruling$ = askInTurn(handlers, dispatch, () => unclaimed).pipe(first(({ result }) => result.handled, unclaimed));
  if (!dispatch.traced) return ruling$;
  return ruling$.pipe(tap(({ handler }) => handler && dispatch.skipAfter(handlers, handler, event, 'claimed it')));
}

/**
 * Claiming mode: one handler at a time, until one answers `handled: true`. Emits one decision per event, whose
 * result is the claim, or undefined.
 *
 * @example
 * messages$.pipe(claimingHook([(message) => ({ handled: message.channel === 'telegram' })]));
 */
export function claimingHook<Event, Result extends Claim, Context extends object = object>(
  handlers: Handlers<Event, Result, Context>,
  options: Omit<HookOptions<Event, Result, Context>, 'veto'> = {},
): OperatorFunction<Event, Decision<Event, Result>> {
  const { listFor, dispatchFor } = prepare<Event, Result, Context>('claimingHook', handlers, options);
  return inOrder((event) => claim(listFor(event), event, dispatchFor(event)), options.key);
}
