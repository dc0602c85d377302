import { isObservable, of, type MonoTypeOperatorFunction, type Observable } from 'rxjs';
import type { AssistantMessage, ReplyPayload } from '../../messages/messages.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Outcome } from '../../guard/turn/outcome.js';

/** How a turn ends that is decided before the end of its pipe. */
export interface EarlyOutcome extends Pick<Outcome, 'code' | 'reason' | 'data'> {
  readonly status: 'replied' | 'claimed' | 'blocked' | 'cancelled';
}

/** An operator in a turn's pipe. */
export type Stage = MonoTypeOperatorFunction<Turn>;

/**
 * What flows between the stages. It is never mutated: an operator changes it with `{ ...turn, model: 'small' }`.
 * `runId`, `sessionKey` and `agentId` may not be changed. An edit that cannot be honoured fails the turn as
 * `invalid_edit`.
 */
export interface Turn {
  readonly runId: string;
  readonly sessionKey: string;
  /** The agent that is answering. A handoff changes it. Only a turn that a test makes by hand may lack it. */
  readonly agentId?: string;
  /**
   * Its `content`, `quoted`, `images` and `files` are stored at the first model call, and may be changed until then.
   * New `content` after `s.gate` passes the gate again. Other edits do not, so change the sender or the context before
   * the gate.
   *
   * Its `provider`, `model` and `toolsAllow` are read only when the turn begins: change the turn's own. Its `to`,
   * `metadata` and sender may be changed at any time.
   */
  readonly message: InboundMessage;
  readonly provider: string;
  readonly model: string;
  readonly systemPrompt: string;
  /** Goes to the model around the user's text, and is not stored. */
  readonly prependContext?: string;
  readonly appendContext?: string;
  /** Names or patterns of the tools on offer. Without it, all are. */
  readonly toolsAllow?: readonly string[];
  /**
   * The model's latest answer, before any hook. The one that flows on is reviewed, run, stored and sent, so until
   * `runTools` or `finish` you may drop a call, or change its arguments or the text.
   *
   * You may also supply a whole answer, such as a cached one, in place of `s.callModel` or just before it. Give each
   * call a new `id`: one that the turn has already stored never runs again.
   */
  readonly response?: AssistantMessage;
  /** `loop` stores the answer and makes another pass. */
  readonly again?: boolean;
  /** What `send` is to send. Its text follows that of `response`, unless you change it. After `send`, what it sent. */
  readonly reply?: ReplyPayload;
  /** The turn is decided, and passes through the stages that no longer concern it. */
  readonly settled?: EarlyOutcome;
}

/**
 * Decides a turn early. Its reply still goes out through the outbound hooks, and is not stored. With no reply, the turn
 * is `claimed`. Unless you give a `code`, a status other than `replied` is its own code.
 *
 * @example
 * map((turn) => (turn.message.content === 'ping' ? settle(turn, { reply: 'pong' }) : turn));
 */
export function settle(turn: Turn, how: Partial<EarlyOutcome> & { readonly reply?: string | ReplyPayload } = {}): Turn {
  const { reply, status = reply === undefined ? 'claimed' : 'replied', code, reason, data } = how;
  return {
    ...turn,
    reply: typeof reply === 'string' ? { text: reply } : reply,
    again: false,
    settled: { status, code, reason, data },
  };
}

/** For work that gives its turn at once when it has nothing to wait for. */
export const asStream = (turn: Turn | Observable<Turn>): Observable<Turn> => (isObservable(turn) ? turn : of(turn));

/** Why the turn's reply is not whole, if it is the model's and was cut short. */
export function cutBy({ settled, response }: Turn): Outcome['stopReason'] {
  const stopReason = settled ? undefined : response?.stopReason;
  return stopReason === 'length' || stopReason === 'refusal' ? stopReason : undefined;
}
