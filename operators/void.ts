import {
  concat,
  filter,
  from,
  map,
  mergeMap,
  Observable,
  of,
  toArray,
  type MonoTypeOperatorFunction,
  ignoreElements,
} from 'rxjs';
import { Call } from './call.js';
import type { Dispatch } from './dispatch.js';
import { prepare, type Handlers, type HookOptions } from './options.js';
import type { Handler } from './types.js';

/** Cold: starts every handler, in order, and emits once when all have ended. */
export function fanOut<Event>(
  handlers: readonly Handler<Event, unknown>[],
  event: Event,
  dispatch: Dispatch<Event, unknown>,
): Observable<undefined> {
  return from(handlers).pipe(
    filter((handler) => dispatch.admits(handler, event)),
    mergeMap((handler) => errorOf(new Call(handler, event, dispatch))),
    // Under `catchErrors: false` a failure waits for the other handlers, instead of cancelling them.
    toArray(),
    map((errors) => {
      if (errors.length > 1)
        throw new AggregateError(errors, `${errors.length} ${dispatch.policy.name} handlers failed`);
      if (errors.length > 0) throw errors[0];
      return undefined;
    }),
  );
}

function errorOf<Event>(call: Call<Event, unknown>): Observable<unknown> {
  return new Observable((subscriber) => {
    call.onEnd = ({ error }) => {
      if (error) subscriber.next(error);
      subscriber.complete();
    };
    return call.start().pending ? () => void call.cancel() : undefined;
  });
}

/** Passes each event on at once, then runs `handle` beside the stream, which completes only when that has. */
export const alongside = <Event>(handle: (event: Event) => Observable<unknown>): MonoTypeOperatorFunction<Event> =>
  mergeMap((event: Event) => concat(of(event), handle(event).pipe(ignoreElements())));

/**
 * Void mode: all handlers start in priority order and run together; their answers are ignored.
 *
 * @example
 * messages$.pipe(voidHook([(message) => audit.write(message), countMessage]));
 */
export function voidHook<Event, Context extends object = object>(
  handlers: Handlers<Event, unknown, Context>,
  options: Omit<HookOptions<Event, never, Context>, 'key' | 'veto'> = {},
): MonoTypeOperatorFunction<Event> {
  const { listFor, dispatchFor } = prepare<Event, unknown, Context>('voidHook', handlers, options);
  return alongside((event) => fanOut(listFor(event), event, dispatchFor(event)));
}
