import {
  catchError,
  defer,
  EMPTY,
  map,
  NEVER,
  Subject,
  switchMap,
  takeUntil,
  tap,
  type MonoTypeOperatorFunction,
} from 'rxjs';
import { ownContext } from '../../async/context.js';
import { atOnce } from '../../async/detached.js';
import type { Dispatch } from '../../../operators/dispatch.js';
import { DeadlineError } from '../../errors/errors.js';
import { within } from '../../async/wait.js';
import { modify } from '../../../operators/modifying.js';
import type { GuardFailure } from '../../../operators/types.js';
import type { MessageSendingEvent } from '../../hooks/events.js';
import type { RegisteredHandler, StreamTwin } from '../../hooks/handler.js';
import type { MessageSendingResult } from '../../hooks/results.js';
import type { HookContext } from '../../messages/context.js';
import { GrowingText } from '../../messages/growing-text.js';
import { bySentence } from './sentences.js';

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
