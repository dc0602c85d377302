import { Observable } from 'rxjs';
import type { Outcome } from '../guard/turn/outcome.js';
import { parseInbound, type InboundMessage } from '../messages/inbound.js';
import { Admission } from './scheduling/admission.js';
import type { Schedule } from './scheduling/schedule.js';
import { termsFrom, type SendOptions } from './scheduling/terms.js';
import type { Stage } from './turn/turn.js';

/** What `agent.ask` fails with when its turn ends in any way but a reply. */
export class TurnError extends Error {
  override readonly name = 'TurnError';

  constructor(readonly outcome: Outcome) {
    const { status, code, reason } = outcome;
    super(`The turn ended as ${status}${code === status ? '' : ` (${code})`}${reason ? `: ${reason}` : ''}`);
  }
}

/** A message for `ask`. Without a `sessionKey` it is a one-off: nothing is stored or delivered. */
export type Question = string | (Omit<InboundMessage, 'sessionKey'> & { readonly sessionKey?: string });

/** The outcome of a turn that replied. `content` is empty if the reply was silence. */
export interface Reply<Output = undefined> extends Outcome<Output> {
  readonly status: 'replied';
  readonly content: string;
  readonly output: Output;
}

/** Cold: one turn per subscription. Emits its outcome if it replied, and otherwise fails with a `TurnError`. */
export function ask(
  schedule: Schedule,
  pipe: Stage,
  question: Question,
  options: SendOptions,
): Observable<Reply<unknown>> {
  return new Observable((subscriber) => {
    const { setup } = schedule;
    const given: Exclude<Question, string> = typeof question === 'string' ? { content: question } : { ...question };
    const oneOff = given.sessionKey === undefined;
    const sessionKey = given.sessionKey ?? `agent:${setup.agentId}:ask:${setup.newId()}`;
    const message = parseInbound({ ...given, sessionKey, trusted: given.trusted ?? false });
    const turn = new Admission(
      schedule,
      message,
      pipe,
      { ...termsFrom(options, setup.registry), oneOff },
      (outcome) => {
        if (outcome.status !== 'replied') return subscriber.error(new TurnError(outcome));
        subscriber.next({ content: '', ...outcome } as Reply<unknown>);
        subscriber.complete();
      },
    );
    subscriber.add(() => void turn.abort());
    if (!subscriber.closed) turn.enter();
  });
}
