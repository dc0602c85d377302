import type {
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3TextPart,
  LanguageModelV3ToolResultPart,
} from '@ai-sdk/provider';
import { isFiller, textOf } from '../../messages/messages.js';
import type { AssistantMessage, ContentBlock, ModelMessage, ToolResultMessage } from '../../messages/messages.js';
import type { LanguageModel } from '../options.js';
import { imageTypeOf } from '../../messages/image-type.js';

type Version = LanguageModel['specificationVersion'];
type UserPart = LanguageModelV3TextPart | LanguageModelV3FilePart;

/** A message of the prompt. An assistant's stays in our terms until it is known which of its thinking may go. */
export type Line = Exclude<LanguageModelV3Message, { role: 'assistant' }> | Said;
export type Said = Pick<AssistantMessage, 'role' | 'content'> & { readonly from?: AssistantMessage };

/** Providers refuse blank text, and a stored message that is refused would fail every later turn. */
const isBlank = (block: { readonly type: string; readonly text?: string }): boolean =>
  block.type === 'text' && !block.text?.trim();

function userParts(blocks: readonly ContentBlock[], version: Version): UserPart[] {
  const parts = blocks
    .filter((block) => !isBlank(block))
    .map((block): UserPart => {
      if (block.type === 'text') return { type: 'text', text: block.text };
      // The one place where the versions differ: V4 tags a file's data.
      const data = version === 'v4' ? { type: 'data', data: block.data } : block.data;
      return {
        type: 'file',
        // Anthropic refuses an image whose label is not what its bytes say.
        mediaType: imageTypeOf(block.data) ?? block.mimeType,
        data: data as string,
        ...(block.type === 'file' && { filename: block.name }),
      };
    });
  return parts.length > 0 ? parts : [{ type: 'text', text: '(empty)' }];
}

function resultPart(result: ToolResultMessage): LanguageModelV3ToolResultPart {
  const text = textOf(result);
  const output = { type: result.isError ? 'error-text' : 'text', value: text.trim() ? text : '(no text)' } as const;
  return { type: 'tool-result', toolCallId: result.toolCallId, toolName: result.toolName, output };
}

function mediaOf({ content, toolName, toolCallId }: ToolResultMessage): ContentBlock[] {
  const found = content.filter(({ type }) => type !== 'text');
  return found.length > 0 ? [{ type: 'text', text: `From the tool ${toolName} (${toolCallId}):` }, ...found] : [];
}

/** Lays the messages out so that none is empty, and a user's always follows an assistant's. */
export function linesOf(messages: readonly ModelMessage[], version: Version): Line[] {
  const lines: Line[] = [];
  const results: ToolResultMessage[] = [];

  function addUser(blocks: readonly ContentBlock[], filler = '(No reply was written here.)'): void {
    const content = userParts(blocks, version);
    const last = lines.at(-1);
    if (last?.role === 'user')
      return void lines.splice(-1, 1, { role: 'user', content: [...last.content, ...content] });
    if (last?.role === 'tool') lines.push({ role: 'assistant', content: [{ type: 'text', text: filler }] });
    lines.push({ role: 'user', content });
  }

  messages.forEach((message, at) => {
    if (message.role === 'user') {
      const { content } = message;
      addUser(typeof content === 'string' ? [{ type: 'text', text: content }] : content);
    } else if (isFiller(message)) {
      // Here two messages of the user can be one with two parts, which puts no words in the model's mouth.
    } else if (message.role === 'assistant') {
      const content = message.content.filter((block) => !isBlank(block));
      if (content.some(({ type }) => type !== 'thinking')) lines.push({ role: 'assistant', content, from: message });
    } else {
      results.push(message);
      if (messages[at + 1]?.role === 'toolResult') return;
      lines.push({ role: 'tool', content: results.map(resultPart) });
      // A chat completion has no image in a tool's result.
      const images = results.splice(0).flatMap(mediaOf);
      if (images.length > 0) addUser(images, '[Waiting for the images of these results.]');
    }
  });
  return lines;
}
