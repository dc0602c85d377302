import { Observable, takeWhile, type OperatorFunction } from 'rxjs';
import { messageOf } from '../errors/errors.js';
import { Admission } from './scheduling/admission.js';
import type { Schedule } from './scheduling/schedule.js';
import type { Terms } from './scheduling/terms.js';
import type { AgentEvent } from '../guard/turn/events.js';
import { parseInbound, type InboundMessage } from '../messages/inbound.js';
import type { Stage } from './turn/turn.js';

/**
 * A `mergeMap` from messages to their turns' events. RxJS's own searches a list as each turn ends, which is quadratic
 * in a backlog, and leaves its turns one by one, so that aborting each would start the one behind it.
 */
export const flowOf =
  (schedule: Schedule, pipe: Stage): OperatorFunction<InboundMessage, AgentEvent> =>
  (inbound$) =>
    new Observable((subscriber) => {
      const leaving = new AbortController();
      subscriber.add(() => leaving.abort());

      // The source, and each turn up to its `turn_end`.
      let unended = 1;
      const ended = (): void => void (--unended === 0 && subscriber.complete());
      const listener = (event: AgentEvent): void => {
        subscriber.next(event);
        if (event.type === 'turn_end') ended();
      };
      const terms = { signal: leaving.signal, listener };
      const next = (message: InboundMessage): void => {
        unended++;
        admit(schedule, message, pipe, terms);
      };
      // A synchronous source cannot be unsubscribed from until it has ended.
      return inbound$
        .pipe(takeWhile(() => !subscriber.closed))
        .subscribe({ next, error: (error: unknown) => subscriber.error(error), complete: ended });
    });

/** A malformed message must not end the flow for every other sender. */
function admit(schedule: Schedule, given: unknown, pipe: Stage, terms: Terms): void {
  let message: InboundMessage;
  try {
    message = parseInbound(given);
  } catch (error) {
    const { sessionKey } = Object(given) as { sessionKey?: unknown };
    const standIn = { sessionKey: typeof sessionKey === 'string' ? sessionKey : '', content: '' };
    return new Admission(schedule, standIn, pipe, terms).reject({ code: 'malformed', reason: messageOf(error) });
  }
  new Admission(schedule, message, pipe, terms).enter();
}
