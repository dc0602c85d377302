// The SDK's request with what the prompt points added. It is done at every step, since the SDK keeps none of it.
import type { LanguageModelV3CallOptions, LanguageModelV3Message, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { joinText } from '../../../../operators/merge.js';
import { fitsAny } from '../../../hooks/names.js';
import type { PromptBuildResult } from '../../../hooks/results.js';
import { latestUserAt } from '../conversation.js';

type UserParts = Extract<LanguageModelV3Message, { role: 'user' }>['content'];

/** Joined to the messages that are there: they may mark a cache, and some servers take only one. */
function withSystem(prompt: LanguageModelV3Prompt, added: PromptBuildResult): LanguageModelV3Prompt {
  const { systemPrompt, prependSystemContext: before, appendSystemContext: after } = added;
  const replaces = !!systemPrompt?.trim();
  if (!replaces && !before && !after) return prompt;
  const system = prompt.filter((message) => message.role === 'system');
  if (replaces || system.length === 0) {
    const content = joinText(before, systemPrompt, after);
    return [{ ...system.at(-1), role: 'system', content }, ...prompt.filter(({ role }) => role !== 'system')];
  }
  return prompt.map((message) => {
    if (message.role !== 'system') return message;
    const content = joinText(
      message === system[0] ? before : '',
      message.content,
      message === system.at(-1) ? after : '',
    );
    return { ...message, content };
  });
}

function around(parts: UserParts, { prependContext: before, appendContext: after }: PromptBuildResult): UserParts {
  const texts = parts.filter(({ type }) => type === 'text');
  if (texts.length === 0) return [{ type: 'text', text: joinText(before, after) }, ...parts];
  return parts.map((part) =>
    part.type === 'text'
      ? { ...part, text: joinText(part === texts[0] ? before : '', part.text, part === texts.at(-1) ? after : '') }
      : part,
  );
}

function withContext(prompt: LanguageModelV3Prompt, added: PromptBuildResult): LanguageModelV3Prompt {
  if (!added.prependContext && !added.appendContext) return prompt;
  const at = latestUserAt(prompt);
  const latest = prompt[at];
  if (latest?.role === 'user') return prompt.with(at, { ...latest, content: around(latest.content, added) });
  const afterSystem = prompt.findLastIndex(({ role }) => role === 'system') + 1;
  return prompt.toSpliced(afterSystem, 0, { role: 'user', content: around([], added) });
}

export const isAllowed = (name: string, { toolsAllow }: PromptBuildResult): boolean =>
  !toolsAllow || fitsAny(name, toolsAllow);

export function withAdded(options: LanguageModelV3CallOptions, added: PromptBuildResult): LanguageModelV3CallOptions {
  const request = { ...options, prompt: withContext(withSystem(options.prompt, added), added) };
  if (!added.toolsAllow) return request;
  const { tools = [], toolChoice } = options;
  const offered = tools.filter(({ name }) => isAllowed(name, added));
  if (offered.length === 0) return { ...request, tools: undefined, toolChoice: undefined };
  const gone = toolChoice?.type === 'tool' && !isAllowed(toolChoice.toolName, added);
  return { ...request, tools: offered, toolChoice: gone ? undefined : toolChoice };
}
