// The messages of a change to a graph's state, which a run's input is too. It is fields, a list of pairs, or a `Command` with either.
import { coerceMessageLikeToMessage, type BaseMessage, type BaseMessageLike } from '@langchain/core/messages';
import { Command, isCommand } from '@langchain/langgraph';
import { fieldsOf } from '../../messages/json.js';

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
