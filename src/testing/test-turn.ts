import { NEVER, switchMap } from 'rxjs';
import * as z from 'zod';
import { createAgent } from '../agent/create-agent.js';
import { parseInbound, type InboundMessage } from '../messages/inbound.js';
import type { Stage, Turn } from '../agent/turn/turn.js';
import { checkOptions } from '../messages/options.js';
import { scriptedModel } from './scripted-model.js';

export interface TestTurnOptions {
  /** Aborts the turn, and with it `contextOf(turn).signal`. */
  readonly signal?: AbortSignal;
}

const schema = z.strictObject({
  signal: z.custom<AbortSignal>((given) => 'throwIfAborted' in Object(given), 'Give an AbortSignal').optional(),
});

/**
 * A real turn, as the first stage of a pipe gets it, to test a stage of your own with. `contextOf` and `settle` work on
 * it. Give it other fields as a stage would: `{ ...testTurn('Hi'), model: 'small' }`.
 *
 * @example
 * const replies$ = cold('-t', { t: testTurn('ping') }).pipe(myStage, map(({ reply }) => reply?.text));
 */
export function testTurn(message: string | Partial<InboundMessage> = {}, options?: TestTurnOptions): Turn {
  const { signal } = checkOptions('testTurn', schema, options);
  const given = { sessionKey: 'test', content: '', ...(typeof message === 'string' ? { content: message } : message) };
  // `send` would only reject, which is too late to say what is wrong.
  parseInbound(given);
  signal?.throwIfAborted();

  let held: Turn | undefined;
  const hold: Stage = switchMap((turn) => ((held = turn), NEVER));
  let ids = 0;
  const agent = createAgent({
    model: scriptedModel([]),
    agentId: given.agentId,
    newId: () => `id-${++ids}`,
    turn: () => [hold],
  });
  let reason = 'it did not start';
  agent.events$.subscribe((event) => event.type === 'turn_end' && (reason = event.outcome.reason ?? reason));
  void agent.send(given, { signal });
  if (!held) throw new Error(`No turn can be made of this message: ${reason}`);
  return held;
}
