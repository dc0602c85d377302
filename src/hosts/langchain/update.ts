// The messages of a change to a graph's state, which a run's input is too. It is fields, a list of pairs, or a `Command` with either.
import { coerceMessageLikeToMessage, type BaseMessage, type BaseMessageLike } from '@langchain/core/messages';
import { Command, isCommand } from '@langchain/langgraph';
import type { GuardedTurn } from '../../guard/index.js';
import { fieldsOf } from '../../messages/json.js';
import { maskedAmong } from '../conversation.js';
import { ours, userMessageWith } from './messages.js';

type Pair = [string, unknown];

function pairsOf(given: unknown): Pair[] {
  const update = isCommand(given) ? given.update : given;
  return Array.isArray(update) ? (update as Pair[]) : Object.entries(fieldsOf(update));
}

const valuesIn = (given: unknown): unknown[] =>
  pairsOf(given).flatMap(([key, value]) => (key === 'messages' ? [value] : []));
const overwriting = (value: unknown): unknown => fieldsOf(value).__overwrite__;

export const messagesIn = (given: unknown): BaseMessage[] =>
  (valuesIn(given).flatMap((value) => overwriting(value) ?? value ?? []) as BaseMessageLike[]).map(
    coerceMessageLikeToMessage,
  );

export function withMessages(given: unknown, messages: readonly BaseMessage[]): unknown {
  const value = valuesIn(given).some(overwriting) ? { __overwrite__: messages } : messages;
  const update: Pair[] = [...pairsOf(given).filter(([key]) => key !== 'messages'), ['messages', value]];
  if (!isCommand(given)) return Object.fromEntries(update);
  return new Command({ graph: given.graph, resume: given.resume, goto: given.goto, update });
}

/** With placeholders in the user's messages. The very one if they have nothing to mask. */
export async function maskedUpdate(guard: GuardedTurn, given: unknown): Promise<unknown> {
  const messages = messagesIn(given);
  const masked = await maskedAmong(guard, messages, ours);
  const left = (message: BaseMessage): BaseMessage => {
    const next = masked.get(message);
    return next ? userMessageWith(message, next) : message;
  };
  return masked.size > 0 ? withMessages(given, messages.map(left)) : given;
}
