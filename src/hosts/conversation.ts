// A host's history and calls as handlers read them.
import { joinText } from '../../operators/merge.js';
import { isPlain } from '../async/context.js';
import { blankInput, type GuardedTurn, type Prompt } from '../guard/index.js';
import { frozenCopy } from '../hooks/copy.js';
import { textsOfFiles } from '../http/text-file.js';
import type { Hooks } from '../hooks/create-hooks.js';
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

export interface Conversation extends Required<Omit<Prompt, 'quoted' | 'files'>>, Pick<Prompt, 'files'> {
  readonly messages: readonly ModelMessage[];
}

export const latestUserAt = (messages: readonly { readonly role: string }[]): number =>
  messages.findLastIndex(({ role }) => role === 'user');

const userTexts = ({ messages }: Conversation): string[] =>
  messages.filter(({ role }) => role === 'user').map((one) => joinText(textOf(one), ...textsOfFiles(filesOf(one))));

/** Whether it has the same latest user message as `known`, and no other that is new. The app may drop some between steps. */
export function saysNoMore(conversation: Conversation, known: Conversation): boolean {
  const said = new Set(userTexts(known));
  return conversation.content === known.content && userTexts(conversation).every((text) => said.has(text));
}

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

type Reader<Message> = (message: Message) => ModelMessage | undefined;

/** The user's messages as `ours` reads them, and the function that pairs each that masking has changed with its new form. */
function saidAmong<Message>(
  messages: readonly Message[],
  ours: Reader<Message>,
): [UserMessage[], (masked: UserMessage[]) => Map<Message, UserMessage>] {
  const said = messages.flatMap((message) => {
    const own = ours(message);
    return own?.role === 'user' ? { message, own } : [];
  });
  const changed = (masked: UserMessage[]): Map<Message, UserMessage> =>
    new Map(said.flatMap(({ message, own }, at) => (masked[at] === own ? [] : [[message, masked[at] as UserMessage]])));
  return [said.map(({ own }) => own), changed];
}

/** Of a host's messages, those of the user that have something to mask, each with its placeholders. */
export async function maskedAmong<Message>(
  guard: GuardedTurn,
  messages: readonly Message[],
  ours: Reader<Message>,
): Promise<Map<Message, UserMessage>> {
  const [said, changed] = saidAmong(messages, ours);
  return changed(said.length > 0 ? await guard.maskInput(said) : []);
}

/** The same with bare marks, which need no session and no wait. */
export function blankedAmong<Message>(
  hooks: Hooks,
  messages: readonly Message[],
  ours: Reader<Message>,
): Map<Message, UserMessage> {
  const [said, changed] = saidAmong(messages, ours);
  return changed(blankInput(hooks, said));
}
