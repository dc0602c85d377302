// What a request leaves out of the history. The store keeps it all.
import { frozenCopy } from '../../../hooks/copy.js';
import {
  textOf,
  toolCallsOf,
  type AgentMessage,
  type AssistantBlock,
  type AssistantMessage,
  type ContentBlock,
  type TextBlock,
  type ToolResultMessage,
} from '../../../messages/messages.js';
import { tokensIn, tokensInText } from '../../../sessions/tokens.js';
import { cutText } from '../../../guard/tools/output.js';
import { noReply } from './turns.js';

/**
 * An answer is stored with the trim of the request that it answers. Later requests trim the messages before it in the
 * same way, so a session pays for a refusal once, and the start of its requests stays the same.
 */
export interface Trim {
  /** Each tool result is cut to about this many tokens. */
  readonly resultTokens?: number;
  /** Media that the model has already answered. */
  readonly oldMedia?: true;
  /** Media that it has not, which is the likeliest cause of a refusal. */
  readonly newMedia?: true;
  /** All media, thinking and providers' metadata: what a provider can refuse for reasons that we cannot see. */
  readonly opaque?: true;
  /** The text of the turns just before this one that got no reply, which may be why they got none. */
  readonly unfinished?: true;
  /** The text of the last reply, which no request has held before. */
  readonly lastReply?: true;
  /** The turns before the one that holds the last `newest` messages. A summary stays. */
  readonly newest?: number;
}

export const NO_TRIM: Trim = Object.freeze({});

const trimOn = (message: AgentMessage): Trim | undefined =>
  message.role === 'assistant' ? (message.providerMetadata?.turnstream?.leftOut as Trim | undefined) : undefined;

/** The answer, with a note of what its request left out. */
export function noting(answer: AssistantMessage, leftOut: Trim): AssistantMessage {
  if (Object.keys(leftOut).length === 0) return answer;
  const turnstream = { ...answer.providerMetadata?.turnstream, leftOut };
  return frozenCopy({ ...answer, providerMetadata: { ...answer.providerMetadata, turnstream } });
}

const LEFT_OUT: TextBlock = { type: 'text', text: '[This was left out of the request.]' };
const EARLIER: TextBlock = { type: 'text', text: '[Earlier messages were left out of the request.]' };

function withoutMedia(message: AgentMessage): AgentMessage {
  if (message.role !== 'user' && message.role !== 'toolResult') return message;
  const { content } = message;
  if (typeof content === 'string' || content.every(({ type }) => type === 'text')) return message;
  const note = (block: Exclude<ContentBlock, TextBlock>): TextBlock => ({
    type: 'text',
    text: `[An attachment (${block.mimeType.slice(0, 100)}) was left out of the request.]`,
  });
  return { ...message, content: content.map((block) => (block.type === 'text' ? block : note(block))) };
}

function withoutThinking(message: AssistantMessage): AssistantMessage {
  if (!message.content.some((block) => block.type === 'thinking' || block.providerMetadata)) return message;
  const content = message.content.flatMap((block): AssistantBlock | [] => {
    if (block.type === 'thinking') return [];
    return block.type === 'text'
      ? { type: 'text', text: block.text }
      : { type: 'toolCall', id: block.id, name: block.name, arguments: block.arguments };
  });
  return { ...message, content };
}

function shortened(result: ToolResultMessage, most: number): ToolResultMessage {
  if (tokensIn(result) <= most) return result;
  const text = textOf(result);
  const tokens = tokensInText(text);
  return tokens <= most ? result : cutText(result, Math.floor((text.length * most) / tokens), 'to fit the context');
}

const isReply = (message: AgentMessage): boolean =>
  message.role === 'compactionSummary' || (message.role === 'assistant' && toolCallsOf(message).length === 0);

/** A call keeps its id and name, since its result is still there. */
function withoutText(message: AgentMessage): AgentMessage {
  if (message.role === 'compactionSummary') return { ...message, summary: LEFT_OUT.text };
  if (message.role !== 'assistant') return { ...message, content: [LEFT_OUT] };
  const calls = toolCallsOf(message).map(({ type, id, name }) => ({ type, id, name, arguments: {} }));
  return { ...message, content: [LEFT_OUT, ...calls] };
}

/** An answer with nothing in it is never sent, so it can keep the place of a message that is left out. */
const gone = ({ timestamp }: AgentMessage): AssistantMessage => ({ ...noReply({ timestamp }), content: [] });

/** Applies one request's trim to the messages that it held, which are the first `count`. */
function apply(shown: AgentMessage[], count: number, trim: Trim): void {
  const { resultTokens, oldMedia, newMedia, opaque, unfinished, newest = count } = trim;
  const sent = shown.slice(0, count);
  const answered = sent.findLastIndex(({ role }) => role === 'assistant');
  const prompt = sent.findLastIndex(({ role }) => role === 'user');
  const lastReply = sent.findLastIndex((message, at) => at < prompt && isReply(message));
  const firstKept = sent.findLastIndex(({ role }, at) => role === 'user' && at <= count - newest);

  function trimOne(stored: AgentMessage, at: number): AgentMessage {
    if (at < firstKept && stored.role !== 'compactionSummary') {
      return at < firstKept - 1 ? gone(stored) : { role: 'user', content: [EARLIER], timestamp: stored.timestamp };
    }
    if (at === lastReply ? trim.lastReply : unfinished && at > lastReply && at < prompt) return withoutText(stored);
    if (stored.role === 'assistant') return opaque ? withoutThinking(stored) : stored;
    const message = opaque || (at < answered ? oldMedia : newMedia) ? withoutMedia(stored) : stored;
    return message.role === 'toolResult' && resultTokens !== undefined ? shortened(message, resultTokens) : message;
  }
  sent.forEach((stored, at) => (shown[at] = trimOne(stored, at)));
}

function withEarlierTrims(messages: readonly AgentMessage[], part: (trim: Trim) => Trim): AgentMessage[] {
  const shown = [...messages];
  messages.forEach((message, at) => {
    const earlier = trimOn(message);
    if (earlier) apply(shown, at, part(earlier));
  });
  return shown;
}

/** The messages as earlier requests trimmed them, and then as `latest` does. Untouched ones keep their identity. */
export function trimmed(messages: readonly AgentMessage[], latest: Trim): readonly AgentMessage[] {
  if (latest === NO_TRIM && !messages.some(trimOn)) return messages;
  const shown = withEarlierTrims(messages, (trim) => trim);
  apply(shown, shown.length, latest);
  return shown;
}

/** The messages without the text that a provider has refused, and with all that was left out only for its size. */
export const withoutRefusedText = (messages: readonly AgentMessage[]): readonly AgentMessage[] =>
  withEarlierTrims(messages, ({ unfinished, lastReply }) => ({ unfinished, lastReply }));
