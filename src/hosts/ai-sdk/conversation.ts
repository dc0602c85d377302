// A prompt of the AI SDK as handlers read it. Media is left out: it may be a URL, or bytes that nobody would look at.
import type { LanguageModelV3Message, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { joinText } from '../../../operators/merge.js';
import { frozenCopy } from '../../hooks/copy.js';
import { noUsage, textOf, type AgentMessage, type AssistantBlock } from '../../messages/messages.js';
import { resultFrom } from '../../messages/sdk-tool.js';
import { fieldsOf, listOf } from '../../models/json.js';

export interface Conversation {
  readonly systemPrompt: string;
  /** The latest user message's text. */
  readonly text: string;
  readonly imagesCount: number;
  /** Before that message. */
  readonly history: readonly AgentMessage[];
  readonly messages: readonly AgentMessage[];
}

/** A message as a model or a tool is given it. */
export interface Message {
  readonly role: string;
  readonly content: unknown;
}

export function textIn({ content }: Message): string {
  if (typeof content === 'string') return content;
  const texts = listOf(content).map((part) => (fieldsOf(part).type === 'text' ? fieldsOf(part).text : ''));
  return texts.filter(Boolean).join('\n');
}

/** What a tool is given differs from a model's prompt, as far as it is read here, only in that content may be a string. */
export const promptOf = (messages: readonly Message[]): LanguageModelV3Prompt =>
  messages.map(({ role, content }) => ({
    role,
    content: typeof content === 'string' && role !== 'system' ? [{ type: 'text', text: content }] : content,
  })) as LanguageModelV3Prompt;

export const latestUserAt = (messages: readonly { readonly role: string }[]): number =>
  messages.findLastIndex(({ role }) => role === 'user');

export const latestText = (messages: readonly Message[]): string =>
  textIn(messages[latestUserAt(messages)] ?? { role: 'user', content: '' });

const userTexts = ({ messages }: Conversation): string[] => messages.filter(({ role }) => role === 'user').map(textOf);

/** Whether it has the same latest user message as `known`, and no other that is new. `prepareStep` may drop some. */
export function saysNoMore(conversation: Conversation, known: Conversation): boolean {
  const said = new Set(userTexts(known));
  return conversation.text === known.text && userTexts(conversation).every((text) => said.has(text));
}

function ours(message: LanguageModelV3Message): AgentMessage[] {
  if (message.role === 'system') return [];
  if (message.role === 'user') return [{ role: 'user', content: textIn(message), timestamp: 0 }];
  if (message.role === 'tool') {
    return message.content.flatMap((part) => {
      if (part.type !== 'tool-result') return [];
      const { toolCallId, toolName, output } = part;
      const texts = output.type === 'content' && output.value.filter(({ type }) => type === 'text');
      const result = resultFrom(texts ? { type: 'content', value: texts } : output);
      return { role: 'toolResult', toolCallId, toolName, ...result, timestamp: 0 };
    });
  }
  const content = message.content.flatMap((part): AssistantBlock | [] => {
    if (part.type === 'tool-call')
      return { type: 'toolCall', id: part.toolCallId, name: part.toolName, arguments: fieldsOf(part.input) };
    return part.type === 'text' ? { type: 'text', text: part.text } : [];
  });
  const stopReason = content.some(({ type }) => type === 'toolCall') ? 'toolUse' : 'stop';
  return [{ role: 'assistant', content, provider: 'none', model: 'none', usage: noUsage(), stopReason, timestamp: 0 }];
}

export function conversationOf(prompt: LanguageModelV3Prompt): Conversation {
  const messages = frozenCopy(prompt.flatMap(ours));
  const latest = prompt[latestUserAt(prompt)];
  const files = latest?.role === 'user' ? latest.content.filter((part) => part.type === 'file') : [];
  return {
    systemPrompt: joinText(...prompt.filter(({ role }) => role === 'system').map(textIn)),
    text: latestText(prompt),
    imagesCount: files.filter(({ mediaType }) => mediaType.startsWith('image')).length,
    history: latest ? Object.freeze(messages.slice(0, latestUserAt(messages))) : messages,
    messages,
  };
}
