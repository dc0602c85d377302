import {
  concat,
  connectable,
  EMPTY,
  from,
  mergeMap,
  of,
  ReplaySubject,
  toArray,
  using,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import { ask } from './ask.js';
import type { Dispatch } from './dispatch.js';
import { oneError } from '../src/errors/errors.js';
import { mergeMany } from '../src/async/merge-many.js';
import { prepare, type Handlers, type HookOptions } from './options.js';
import type { Handler } from './types.js';

/** Cold: starts every handler, in order, and completes when all have ended. */
export function fanOut<Event>(
  handlers: readonly Handler<Event, unknown>[],
  event: Event,
  dispatch: Dispatch<Event, unknown>,
): Observable<never> {
  const errors$ = from(handlers).pipe(mergeMap((handler) => ask(handler, event, dispatch)));
  // Under `catchErrors: false` a failure waits for the other handlers, instead of cancelling them.
  return dispatch.policy.catchErrors ? (errors$ as Observable<never>) : errors$.pipe(toArray(), mergeMap(failIfAny));
}

function failIfAny(errors: Error[]): Observable<never> {
  if (errors.length > 0) throw oneError(errors);
  return EMPTY;
}

/** Starts `handle`, and then passes the event on without waiting. The stream completes only when `handle` has. */
export const alongside = <Event>(handle: (event: Event) => Observable<never>): MonoTypeOperatorFunction<Event> =>
  mergeMany((event: Event) => {
    // Replayed, so that even a failure at once comes after the event.
    const handled$ = connectable(handle(event), {
      connector: () => new ReplaySubject<never>(),
      resetOnDisconnect: false,
    });
    return using(
      () => handled$.connect(),
      () => concat(of(event), handled$),
    );
  });

/**
 * Void mode: all handlers start in priority order and run together; their answers are ignored. It passes each event on
 * at once, and completes when the handlers have.
 *
 * @example
 * messages$.pipe(voidHook([(message) => audit.write(message), countMessage]));
 */
export function voidHook<Event, Context extends object = object>(
  handlers: Handlers<Event, unknown, Context>,
  options: Omit<HookOptions<Event, never, Context>, 'key' | 'veto'> = {},
): MonoTypeOperatorFunction<Event> {
  const { listFor, dispatchFor } = prepare<Event, unknown, Context>('voidHook', handlers, options, []);
  return alongside((event) => fanOut(listFor(event), event, dispatchFor(event)));
}
