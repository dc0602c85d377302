// The SDK's request with what the guards changed. Whatever they left alone stays the very part that it was.
import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultPart,
} from '@ai-sdk/provider';
import type { GuardedTurn } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { textOf, toolCallsOf, type ModelMessage } from '../../messages/messages.js';
import type { ModelRequest } from '../../messages/model.js';
import type { Conversation } from './conversation.js';
import { linkedOrNot, unlinked } from './thoughts.js';

/** Added text is joined to the messages that are there: they may mark a cache, and some servers take only one. */
function withSystem(prompt: LanguageModelV3Prompt, own: string, next: string): LanguageModelV3Prompt {
  if (next === own) return prompt;
  const system = prompt.filter((message) => message.role === 'system');
  const at = own ? next.indexOf(own) : -1;
  if (at < 0)
    return [{ ...system.at(-1), role: 'system', content: next }, ...prompt.filter(({ role }) => role !== 'system')];
  return prompt.map((message) => {
    if (message.role !== 'system') return message;
    const [before, after] = [
      message === system[0] ? next.slice(0, at) : '',
      message === system.at(-1) ? next.slice(at + own.length) : '',
    ];
    return { ...message, content: before + message.content + after };
  });
}

/** All the text goes where the last text was, since that part may mark a cache. */
function withText<Part extends { readonly type: string }>(parts: readonly Part[], text: string): Part[] {
  const last = parts.findLast(({ type }) => type === 'text');
  const own = text ? [{ ...last, type: 'text', text } as unknown as Part] : [];
  return last
    ? parts.flatMap((part) => (part === last ? own : part.type === 'text' ? [] : [part]))
    : [...own, ...parts];
}

function withOutput(part: LanguageModelV3ToolResultPart, value: string): LanguageModelV3ToolResultPart {
  const { output } = part;
  if (output.type === 'content') return { ...part, output: { ...output, value: withText(output.value, value) } };
  return {
    ...part,
    output: { ...output, type: /^(error|execution)-/.test(output.type) ? 'error-text' : 'text', value },
  };
}

/** `next` gives our form of the next message or result, if the guards changed it. It is in the order of `conversationOf`. */
function rewritten(message: LanguageModelV3Message, next: () => ModelMessage | undefined): LanguageModelV3Message {
  if (message.role === 'system') return message;
  if (message.role === 'tool') {
    const content = message.content.map((part) => {
      const result = part.type === 'tool-result' && next();
      return result ? withOutput(part, textOf(result)) : part;
    });
    return { ...message, content };
  }
  const ours = next();
  if (!ours) return message;
  if (message.role === 'user') return { ...message, content: withText(message.content, textOf(ours)) };
  const calls = toolCallsOf(ours);
  // A provider that is sent its own id for a part reads its own copy of it, and not the rewrite.
  const parts = withText(message.content, textOf(ours)).map((part) => {
    if (part.type !== 'tool-call') return part.type === 'text' ? unlinked(part) : part;
    const input = calls.shift()?.arguments;
    return alike(input, part.input) ? part : unlinked({ ...part, input });
  });
  return { ...message, content: linkedOrNot(parts, true) };
}

export function withRequest(
  options: LanguageModelV3CallOptions,
  own: Conversation,
  request: ModelRequest,
): LanguageModelV3CallOptions {
  // Context for a prompt that has no user message comes as one more.
  const added = request.messages.slice(0, request.messages.length - own.messages.length);
  let at = 0;
  const next = (): ModelMessage | undefined => {
    const message = request.messages[added.length + at];
    return alike(message, own.messages[at++]) ? undefined : message;
  };
  const prompt = withSystem(
    options.prompt.map((message) => rewritten(message, next)),
    own.systemPrompt,
    request.systemPrompt,
  );
  const context = added.map((message): LanguageModelV3Message => ({
    role: 'user',
    content: [{ type: 'text', text: textOf(message) }],
  }));
  return {
    ...options,
    prompt: prompt.toSpliced(prompt.findLastIndex(({ role }) => role === 'system') + 1, 0, ...context),
  };
}

export function withOffered(options: LanguageModelV3CallOptions, guard: GuardedTurn): LanguageModelV3CallOptions {
  const { tools = [], toolChoice } = options;
  const offered = tools.filter(({ name }) => guard.offers(name));
  if (offered.length === tools.length) return options;
  const gone = offered.length === 0 || (toolChoice?.type === 'tool' && !guard.offers(toolChoice.toolName));
  return { ...options, tools: offered.length > 0 ? offered : undefined, toolChoice: gone ? undefined : toolChoice };
}
