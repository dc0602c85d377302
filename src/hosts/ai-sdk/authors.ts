// Mastra writes user messages of its own: signals in a run, and the prompts of its side calls, as for a thread's title.
// They may quote whatever a tool has read. Only `guardProcessor` can tell them from the user's, so it marks a run's requests.
import type { LanguageModelV3CallOptions, LanguageModelV3Message, LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { TurnOptions } from '../../guard/index.js';
import { SIDE_CALL } from '../../messages/context.js';
import { fieldsOf, listOf } from '../../messages/json.js';
import { shared } from '../../async/shared.js';
import { SUBAGENT, type Guards } from '../context.js';
import { latestUserAt } from '../conversation.js';
import type { StoredMessage } from './mastra-messages.js';

type Message = LanguageModelV3Message;

/** On a message and on its parts, since a later processor may copy either. No provider is sent a symbol. */
const IS_SIGNAL = Symbol('turnstream.isSignal');

const NO_PROCESSOR =
  'Mastra’s Memory stores the user’s messages unmasked, and its prompts are taken for the user’s. Give the agent guardProcessor';
const PASSED_BY =
  'A request was not trusted, since it did not pass the guardProcessor of its ctx. Put that in the run’s processors, or give the request a ctx of its own';

/** By the hooks: each `ctx` that has been in a run with a processor. */
const processedOn = shared<object, WeakSet<object>>(() => new WeakSet());

export const noteProcessed = ({ hooks, ctx }: Guards): void => void processedOn(hooks).add(ctx);

/** Undefined if no processor has seen it. */
const isSignal = (message: Message): boolean | undefined =>
  [message, ...listOf(message.content)]
    .map((one) => (one as { [IS_SIGNAL]?: boolean })[IS_SIGNAL])
    .find((mark) => mark !== undefined);

/** A signal is written in its XML tag. One of the type `user` is the user's own message. */
export function marked(prompt: LanguageModelV3Prompt, stored: readonly StoredMessage[]): LanguageModelV3Prompt {
  const signals = stored
    .filter(({ role }) => role === 'signal')
    .map(({ content }) => fieldsOf(content.metadata?.signal));
  const tags = new Set(signals.filter(({ type }) => type !== 'user').map(({ tagName }) => tagName));
  return prompt.map((message) => {
    if (message.role !== 'user') return { ...message, [IS_SIGNAL]: false };
    const isTagged = message.content.some(
      (part) => part.type === 'text' && tags.has(/^<([^\s>]+)/.exec(part.text)?.[1]),
    );
    const mark = { [IS_SIGNAL]: isTagged };
    return { ...message, ...mark, content: message.content.map((part) => ({ ...part, ...mark })) };
  });
}

/** Who wrote the user messages of a request. */
export interface Authors {
  /** The request without signals, unless one starts its turn. */
  readonly said: LanguageModelV3Prompt;
  /** The signals after the message that starts its turn. */
  readonly signals: LanguageModelV3Prompt;
  /** For its turn. */
  readonly options?: Partial<TurnOptions>;
  readonly warning?: string;
}

const isReply = ({ role, content }: Message): boolean =>
  role === 'assistant' && content.every(({ type }) => type !== 'tool-call');

function withSignalsApart(prompt: LanguageModelV3Prompt): Authors {
  const latest = latestUserAt(prompt);
  const unanswered = prompt.slice(prompt.findLastIndex((one, at) => at < latest && isReply(one)) + 1);
  const users = unanswered.filter(({ role }) => role === 'user');
  const own = users.findLastIndex((one) => !isSignal(one));
  const [first, ...signals] = users.slice(Math.max(own, 0));
  const said = prompt.filter((one) => one === first || !isSignal(one));
  return { said, signals, ...(first && own < 0 && { options: { trigger: 'signal', trusted: false } }) };
}

export function authorsOf(guards: Guards, { prompt, tools = [], headers }: LanguageModelV3CallOptions): Authors {
  if (prompt.some((one) => isSignal(one) !== undefined)) return (noteProcessed(guards), withSignalsApart(prompt));
  const whole = { said: prompt, signals: [] };
  // Mastra names a Memory's thread in a header.
  if (!processedOn(guards.hooks).has(guards.ctx))
    return { ...whole, warning: headers?.['x-thread-id'] && NO_PROCESSOR };
  if (tools.length > 0) return { ...whole, options: SUBAGENT, warning: PASSED_BY };
  return { ...whole, options: { trigger: SIDE_CALL, trusted: false } };
}
