// LangGraph checkpoints a run's input before any middleware runs. Only the state's schema sees it earlier, and is told no
// session. So it lets in a stand-in with bare marks, and the run's first step puts one with placeholders in its place.
import {
  coerceMessageLikeToMessage,
  HumanMessage,
  type BaseMessage,
  type BaseMessageLike,
} from '@langchain/core/messages';
import { MessagesValue, ReducedValue, StateSchema } from '@langchain/langgraph';
import * as z from 'zod';
import type { GuardedTurn } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { ModelMessage } from '../../messages/messages.js';
import { blankedAmong, maskedAmong } from '../conversation.js';
import { schemaThat } from '../values.js';
import { contentWith, ours } from './messages.js';

const OWN_FIELD =
  'A message was checkpointed unmasked, as it is if the state has a messages field of your own. Use maskInput';

const originals = new WeakMap<BaseMessage, BaseMessage>();
export const originalOf = (message: BaseMessage): BaseMessage => originals.get(message) ?? message;

/** Not a copy, which would keep the old content in `lc_kwargs`. */
function messageWith(message: BaseMessage, next: ModelMessage): BaseMessage {
  const { id, name, additional_kwargs, response_metadata } = message;
  return new HumanMessage({
    id,
    name,
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Apps still keep their own fields there.
    additional_kwargs,
    response_metadata,
    content: contentWith(originalOf(message), next),
  });
}

function withStandIns(hooks: Hooks, input: unknown): { value: unknown } {
  const messages = ([input].flat() as BaseMessageLike[]).map(coerceMessageLikeToMessage);
  const blanked = blankedAmong(hooks, messages, ours);
  const standInFor = (message: BaseMessage): BaseMessage => {
    const next = blanked.get(message);
    const standIn = next && messageWith(message, next);
    if (standIn) originals.set(standIn, message);
    return standIn ?? message;
  };
  return { value: messages.map(standInFor) };
}

/** The usual state of an agent, but for what it lets in. */
export function stateBehind(hooks: Hooks): object {
  const { '~standard': value } = schemaThat((input) => (input ? withStandIns(hooks, input) : { value: [] }));
  // LangChain also parses the state with zod itself, which has to leave it as it is.
  const schema = Object.defineProperty(z.custom().optional(), '~standard', { value });
  const { reducer, jsonSchemaExtra } = MessagesValue;
  // With no `inputSchema`, only a run's input is given to `schema`, and not what its steps write.
  const messages = Object.assign(new ReducedValue(schema, { reducer, jsonSchemaExtra } as never), {
    inputSchema: undefined,
  });
  return new StateSchema({ messages });
}

/** The update that gives the state's messages their placeholders, if any needs them. */
export async function maskedState(
  guard: GuardedTurn,
  messages: readonly BaseMessage[],
): Promise<{ messages: BaseMessage[] } | undefined> {
  const masked = await maskedAmong(guard, messages, (message) => ours(originalOf(message)));
  const latest = messages.at(-1) as BaseMessage;
  if (masked.has(latest) && !originals.has(latest)) guard.warn(OWN_FIELD);
  return masked.size > 0
    ? { messages: Array.from(masked, ([message, next]) => messageWith(message, next)) }
    : undefined;
}
