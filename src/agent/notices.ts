import { concat, defer, map, toArray, type Observable } from 'rxjs';
import type { Station } from '../hooks/station.js';
import { sendAside } from './outbound/send-message.js';
import type { Run } from './run.js';

/** Cold: fires a Void point and waits for it, then sends what its handlers passed to `ctx.notify`. Emits once. */
export function observeAndNotify<Event>(
  run: Run,
  station: Station<Event, undefined>,
  event: NoInfer<Event>,
  command?: string,
): Observable<undefined> {
  return defer(() => {
    const texts: string[] = [];
    const ctx = { ...run.ctx, command, notify: (text: string) => void texts.push(text) };
    const notices$ = defer(() => concat(...texts.map((text) => sendAside(run, { text }, 'notice'))));
    return concat(station.observe(event, ctx), notices$).pipe(
      toArray(),
      map(() => undefined),
    );
  });
}
