import {
  catchError,
  concat,
  concatMap,
  defer,
  ignoreElements,
  map,
  mergeMap,
  Observable,
  of,
  tap,
  throwError,
  type MonoTypeOperatorFunction,
} from 'rxjs';
import type { OutboundKind } from '../../hooks/events.js';
import { GrowingText } from '../../messages/growing-text.js';
import { canonicalJson } from '../../messages/json-text.js';
import type { Outbox } from '../outbound/outbox.js';
import type { Destination, Guarded, Outgoing } from '../outbound/outgoing.js';
import type { Scope } from '../turn/scope.js';
import type { TextOptions } from './types.js';

const CHANGED = new Error('The outbound handlers changed, and would rewrite text that has been shown');

export interface TextTerms extends TextOptions {
  readonly messageId: string;
  readonly destination: Destination;
  /** Asked when the text has ended, since only then is it known whether a tool call follows. */
  readonly kind: () => OutboundKind;
  /** Hears what became of the message, and emits any words to show in its place. */
  readonly onSent: (guarded: Guarded, kind: OutboundKind) => Observable<string | undefined>;
}

/** One message, for a host that can add to what it has shown but can take nothing back. */
export const guardText =
  (scope: Scope, outbox: Outbox, terms: TextTerms): MonoTypeOperatorFunction<string> =>
  (text$) =>
    new Observable((subscriber) => {
      const { messageId, destination, whole, json } = terms;
      const [written, shown] = [new GrowingText(), new GrowingText()];
      const show = (text: string | undefined): void => void (text && (shown.add(text), subscriber.next(text)));
      const stream = (whole ?? false) || json ? undefined : outbox.openStream(scope, messageId, { destination }, show);
      const check: Outgoing['check'] = ({ text = '' }) =>
        text.startsWith(shown.toString()) ? of(true) : throwError(() => CHANGED);

      const send = (text: string, kind: OutboundKind): Observable<unknown> =>
        (stream?.flush(text, kind) ?? of(undefined)).pipe(
          mergeMap(() => {
            stream?.close(false);
            return text
              ? outbox.send(scope, { payload: { text }, kind, destination, check }, messageId)
              : of<Guarded>({ payload: {} });
          }),
          catchError((error: unknown) =>
            error === CHANGED ? of<Guarded>({ cancelled: CHANGED.message }) : throwError(() => error),
          ),
          concatMap((guarded) => {
            show(guarded.payload?.text?.slice(shown.toString().length));
            return terms.onSent(guarded, kind);
          }),
          map(show),
        );

      subscriber.add(() => stream?.writing && stream.close(true));
      const write = (text: string): void => (written.add(text), stream?.write(text));
      const sent$ = defer(() => send(json ? canonicalJson(written.toString()) : written.toString(), terms.kind()));
      return concat(text$.pipe(tap(write)), sent$)
        .pipe(ignoreElements())
        .subscribe(subscriber);
    });
