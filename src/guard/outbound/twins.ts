import {
  catchError,
  defer,
  EMPTY,
  map,
  NEVER,
  Observable,
  Subject,
  switchMap,
  takeUntil,
  tap,
  type MonoTypeOperatorFunction,
} from 'rxjs';
import type { Dispatch } from '../../../operators/dispatch.js';
import { modify } from '../../../operators/modifying.js';
import type { GuardFailure } from '../../../operators/types.js';
import { ownContext } from '../../async/context.js';
import { atOnce } from '../../async/detached.js';
import { within } from '../../async/wait.js';
import { DeadlineError } from '../../errors/errors.js';
import type { MessageSendingEvent } from '../../hooks/events.js';
import type { RegisteredHandler, StreamTwin } from '../../hooks/handler.js';
import type { MessageSendingResult } from '../../hooks/results.js';
import type { HookContext } from '../../messages/context.js';
import { GrowingText } from '../../messages/growing-text.js';

/** Up to the last sentence's end. A full stop counts only before a space, or `3.14` would be two. */
const SENTENCES = /^[^]*(?:[.!?…؟।]["'”’)\]*_]{0,4}\s|[。！？\n])/;
/** The most that the end of a sentence can have before its last character. */
const LOOK_BACK = 5;

/**
 * Passes text on only once `check` has passed all of it so far. It is asked as each sentence ends, one check at a time,
 * and last of all about the whole text. If it emits false, nothing more passes.
 */
const bySentence =
  (check: (text: string) => Observable<boolean>): MonoTypeOperatorFunction<string> =>
  (text$) =>
    new Observable((subscriber) => {
      let passed = '';
      /** Whole sentences that wait for a check, and the one that is being written. */
      let ready = '';
      let open = '';
      let tail = '';
      let ended = false;
      let checking = false;

      const checkNext = (): void => {
        if (checking || !(ready || ended)) return;
        const [piece, last] = [ready, ended];
        ready = '';
        checking = true;
        const onChecked = (passes: boolean): void => {
          checking = false;
          passed += piece;
          if (passes && piece) subscriber.next(piece);
          if (passes && !last) checkNext();
          else subscriber.complete();
        };
        subscriber.add(
          check(passed + piece).subscribe({ next: onChecked, error: (error: unknown) => subscriber.error(error) }),
        );
      };

      return text$.subscribe({
        next(text) {
          // Only the new text is searched, so a long sentence costs linear time.
          const end = (SENTENCES.exec(tail + text)?.[0].length ?? 0) - tail.length;
          tail = (tail + text).slice(-LOOK_BACK);
          if (end <= 0) return void (open += text);
          ready += open + text.slice(0, end);
          open = text.slice(end);
          if (!subscriber.closed) checkNext();
        },
        error: (error: unknown) => subscriber.error(error),
        complete() {
          ready += open;
          ended = true;
          if (!subscriber.closed) checkNext();
        },
      });
    });

export type Cancel = (reason: string, failure?: GuardFailure) => void;

/**
 * A handler's stream twin, with the handler's deadline, trace and log. The deadline starts when the twin's input
 * ends: before that, a twin that is silent may only be holding text back.
 */
export function twinOf(
  twin: RegisteredHandler,
  dispatch: Dispatch<unknown, unknown>,
  to: string,
  cancel: Cancel,
): MonoTypeOperatorFunction<string> {
  const { pluginId, timeoutMs } = twin;
  return (input$) => {
    const startedAt = dispatch.now();
    const inputEnded$ = new Subject<void>();
    // Kept only for the trace.
    const heard = new GrowingText();
    const said = new GrowingText();
    const about = () => ({ handler: twin, event: { to, content: heard.toString() }, startedAt });
    const stalled$ = inputEnded$.pipe(switchMap(() => within({ who: 'its stream twin', timeoutMs }, () => NEVER)));
    const heard$ = input$.pipe(
      tap({ next: (text) => dispatch.traced && heard.add(text), complete: () => inputEnded$.next() }),
    );
    return defer(() =>
      heard$.pipe(
        atOnce('its stream option', (twin.stream as StreamTwin)(ownContext(dispatch.context) as HookContext)),
      ),
    ).pipe(
      takeUntil(stalled$),
      tap<string>({
        next: (text: unknown) => {
          if (typeof text !== 'string') throw new TypeError(`its stream twin emitted ${typeof text}, not text`);
          if (dispatch.traced) said.add(text);
        },
        complete: () => dispatch.report({ status: 'answered', answer: { content: said.toString() }, ...about() }),
        unsubscribe: () => dispatch.report({ status: 'aborted', ...about() }),
      }),
      // Not passed on as an error, which a later twin could catch.
      catchError((error: unknown) => {
        const late = error instanceof DeadlineError;
        cancel(`The stream twin from ${pluginId} ${late ? 'stalled' : 'failed'}`, { pluginId, error });
        const { uncaught } = dispatch.ended({ ...twin, onError: 'block' }, about().event, startedAt, 'failed', error);
        if (uncaught) throw uncaught;
        return EMPTY;
      }),
    );
  };
}

const isVeto = (result: unknown): boolean => (result as MessageSendingResult).cancel === true;

/** The twin of a `stream: 'sentences'` handler, which asks the handler itself. `eventFor` gives what it is asked. */
export function sentenceTwinOf(
  handler: RegisteredHandler,
  dispatch: Dispatch<unknown, unknown>,
  eventFor: (content: string) => MessageSendingEvent,
  cancel: Cancel,
): MonoTypeOperatorFunction<string> {
  return bySentence((content) =>
    modify([handler], { event: Object.freeze(eventFor(content)), result: undefined }, dispatch, { until: isVeto }).pipe(
      map(({ result = {}, failure }) => {
        const { cancel: vetoed, cancelReason } = result as MessageSendingResult;
        if (vetoed) cancel(cancelReason ?? `Cancelled by ${handler.pluginId}`, failure);
        return !vetoed;
      }),
    ),
  );
}
