import { concat, concatMap, defer, from, of, type Observable } from 'rxjs';
import type { Dispatcher } from '../../hooks/dispatcher.js';
import type { Outbox } from '../../guard/outbound/outbox.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { Destination } from '../../guard/outbound/outgoing.js';
import { destinationOf } from '../turn/context.js';
import type { Turn } from '../turn/turn.js';
import type { Run } from './run.js';

/** Cold: fires a Void point and waits for it, then sends what its handlers passed to `ctx.notify`. Emits once. */
export function observeAndNotify<Event>(
  scope: Scope,
  { outbox, destination }: { readonly outbox: Outbox; readonly destination: Destination },
  point: Dispatcher<Event, undefined>,
  event: NoInfer<Event>,
  command?: string,
): Observable<undefined> {
  return defer(() => {
    const texts: string[] = [];
    const ctx = { ...scope.ctx, command, notify: (text: string) => void texts.push(text) };
    const notices$ = from(texts).pipe(
      concatMap((text) => outbox.trySend(scope, { payload: { text }, kind: 'notice', destination })),
    );
    return concat(point.observe(event, ctx), notices$, of(undefined));
  });
}

/** The way to the turn's sender. */
export const toSender = (
  { guard: { outbox } }: Run,
  { message }: Turn,
): { outbox: Outbox; destination: Destination } => ({
  outbox,
  destination: destinationOf(message),
});
