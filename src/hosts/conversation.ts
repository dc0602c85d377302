// A host's history and calls as handlers read them.
import { isPlain } from '../async/context.js';
import type { GuardedTurn, Prompt } from '../guard/index.js';
import { frozenCopy } from '../hooks/copy.js';
import {
  filesOf,
  noUsage,
  textOf,
  type AssistantBlock,
  type AssistantMessage,
  type ModelMessage,
  type Params,
  type UserMessage,
} from '../messages/messages.js';
import { isFields } from '../messages/json.js';

export interface Conversation extends Required<Omit<Prompt, 'quoted' | 'files' | 'trusted'>>, Pick<Prompt, 'files'> {
  readonly messages: readonly ModelMessage[];
}

export const latestUserAt = (messages: readonly { readonly role: string }[]): number =>
  messages.findLastIndex(({ role }) => role === 'user');

/** Handlers are given an object, so a tool's input of another kind goes into one. */
const isParams = (input: unknown): input is Params => isFields(input) && isPlain(input);
export const paramsOf = (input: unknown): Params => (isParams(input) ? input : { input });
export const inputFrom = (params: Params, given: unknown): unknown => (isParams(given) ? params : params.input);

export function conversationFrom(systemPrompt: string, given: readonly ModelMessage[]): Conversation {
  const messages = frozenCopy(given);
  const latest = messages[latestUserAt(messages)];
  if (!latest) return { systemPrompt, content: '', imagesCount: 0, history: messages, messages };
  const blocks = typeof latest.content === 'string' ? [] : latest.content;
  const imagesCount = blocks.filter((block) => 'mimeType' in block && block.mimeType.startsWith('image')).length;
  const history = Object.freeze(messages.slice(0, latestUserAt(messages)));
  return { systemPrompt, content: textOf(latest), files: filesOf(latest), imagesCount, history, messages };
}

/** An answer in a host's history, which does not say who wrote it. */
export function answerFrom(content: readonly AssistantBlock[]): AssistantMessage {
  const stopReason = content.some(({ type }) => type === 'toolCall') ? 'toolUse' : 'stop';
  return { role: 'assistant', content, provider: 'none', model: 'none', usage: noUsage(), stopReason, timestamp: 0 };
}

/** Of a host's messages, those of the user that have something to mask, each with its placeholders. */
export async function maskedAmong<Message>(
  guard: GuardedTurn,
  messages: readonly Message[],
  ours: (message: Message) => ModelMessage | undefined,
): Promise<Map<Message, UserMessage>> {
  const said = messages.flatMap((message) => {
    const own = guard.masks ? ours(message) : undefined;
    return own?.role === 'user' ? { message, own } : [];
  });
  const masked = said.length > 0 ? await guard.maskInput(said.map(({ own }) => own)) : [];
  return new Map(
    said.flatMap(({ message, own }, at) => (masked[at] === own ? [] : [[message, masked[at] as UserMessage]])),
  );
}
