// LangChain's messages as handlers read them, and back. Whatever the guards left alone stays the very message that it was.
import {
  AIMessage,
  ChatMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
  type AIMessageChunk,
  type BaseMessage,
  type MessageContent,
} from '@langchain/core/messages';
import { joinText } from '../../../operators/merge.js';
import type { Prompt } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { textOf, toolCallsOf, type ContentBlock, type ModelMessage, type StopReason } from '../../messages/messages.js';
import { fieldsOf, mapValues, without, parsed } from '../../messages/json.js';
import { answerFrom, conversationFrom, paramsOf, type Conversation } from '../conversation.js';
import { typeInUrl } from '../files.js';
import { blocksIn, partsLeft, type PartWriter, type Place } from '../parts.js';
import type { MessageWriter } from '../request.js';

type Part = Exclude<MessageContent, string>[number];
type ToolCalls = NonNullable<AIMessage['tool_calls']>;

const partsOf = ({ content }: BaseMessage): Part[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

/** Not only in a `text` part: `text-plain` and a provider's own, such as `input_text`, reach the model too. */
const textIn = ({ text }: Part): string | undefined => (typeof text === 'string' ? text : undefined);
const textsOf = (message: BaseMessage): string[] => partsOf(message).flatMap((part) => textIn(part) || []);

/** In place of a part that is shown as its JSON. */
const RECORD: Part = { type: 'record' };
const MEDIA = /image|screenshot|audio|video|file|media|document|text-plain/;
/** The fields of a text or of a link to an attachment, in any of the forms that LangChain takes. */
const USUAL = new Set([
  ...['type', 'text', 'id', 'index', 'cache_control', 'source_type', 'mimeType', 'mime_type', 'detail', 'metadata'],
  ...['url', 'image_url', 'fileId', 'file_id', 'fileUri', 'file', 'filename', 'source', 'input_audio'],
]);

/**
 * An attachment has LangChain's fields, of version 1 or earlier, or OpenAI's, or Anthropic's. Any other part is shown as
 * its JSON: LangChain takes a tool's list of records for parts, if each has a `type`.
 */
function placeOf(part: Part, role: string): Place<Part> {
  const text = textIn(part);
  const isUsual = Object.keys(part).every((key) => USUAL.has(key));
  if (text !== undefined && (isUsual || role !== 'tool')) return { type: 'text', text, part };
  if (role === 'ai') return { type: 'other', part };
  const all = { ...fieldsOf(part.metadata), ...part, ...fieldsOf(part.file), ...fieldsOf(part.source) };
  const { filename, mimeType, mime_type, media_type, file_data, url, data = file_data ?? url, type } = fieldsOf(all);
  const hasBytes = data !== url && text === undefined && (typeof data === 'string' || data instanceof Uint8Array);
  if (!MEDIA.test(part.type) || !(isUsual || hasBytes) || 'content' in all)
    return { type: 'text', text: jsonOf(part), part: RECORD };
  const inUrl = typeInUrl(data);
  const mediaType = mimeType ?? mime_type ?? media_type ?? inUrl ?? (part.type.includes('image') ? 'image/*' : '*/*');
  const inline = type === 'text' ? { text: data } : data === url && !inUrl ? '' : data;
  return { type: 'file', filename, mediaType, data: inline, part } as Place<Part>;
}

const placesOf = (message: BaseMessage): Place<Part>[] => partsOf(message).map((part) => placeOf(part, message.type));
export const blocksOf = (message: BaseMessage): ContentBlock[] => blocksIn(placesOf(message));

const isSystem = (message: BaseMessage): boolean =>
  message.type === 'system' || (ChatMessage.isInstance(message) && /^(system|developer)$/.test(message.role));

/** Undefined for what is no part of the conversation. */
export function ours(message: BaseMessage): ModelMessage | undefined {
  if (isSystem(message) || message.type === 'remove') return undefined;
  if (AIMessage.isInstance(message)) {
    const texts = textsOf(message).map((text) => ({ type: 'text', text }) as const);
    const calls = (message.tool_calls ?? []).map(
      ({ id = '', name, args }) => ({ type: 'toolCall', id, name, arguments: paramsOf(args) }) as const,
    );
    return answerFrom([...texts, ...calls]);
  }
  const content = blocksOf(message);
  if (!ToolMessage.isInstance(message))
    return { role: 'user', content: typeof message.content === 'string' ? message.content : content, timestamp: 0 };
  const { tool_call_id: toolCallId, name: toolName = '', status } = message;
  return { role: 'toolResult', toolCallId, toolName, content, isError: status === 'error', timestamp: 0 };
}

export const conversationOf = (messages: readonly BaseMessage[]): Conversation =>
  conversationFrom(
    joinText(...messages.filter(isSystem).flatMap(textsOf)),
    messages.flatMap((message) => ours(message) ?? []),
  );

/** A middleware of LangChain's names itself in a message that it writes in the user's role, as for a summary. */
export function promptOf(messages: readonly BaseMessage[]): Conversation & Pick<Prompt, 'trusted'> {
  const latest = messages.findLast(({ type }) => type === 'human');
  return { ...conversationOf(messages), ...(latest?.additional_kwargs.lc_source !== undefined && { trusted: false }) };
}

const STOP_REASONS: Readonly<Record<string, StopReason | undefined>> = {
  length: 'length',
  context_exceeded: 'length',
  content_filter: 'refusal',
  refusal: 'refusal',
  error: 'error',
};

/** Undefined for a normal end. */
export const stopReasonOf = ({ response_metadata: told }: AIMessage | AIMessageChunk): StopReason | undefined =>
  STOP_REASONS[String(told.normalized_finish_reason ?? told.finish_reason)];

const partWriter: PartWriter<Part> = {
  text: (text, part) => (part === RECORD ? recordFrom(text) : { type: 'text', ...part, text }),
  file: ({ name: filename, mimeType, data }, part) =>
    data ? { type: 'file', mimeType, data, metadata: { filename } } : renamed(part, filename),
};

export const contentWith = (message: BaseMessage, next: ModelMessage): MessageContent =>
  typeof message.content === 'string' ? textOf(next) : partsLeft(placesOf(message), next, partWriter);

/** Not a copy, which would keep the old content in `lc_kwargs`. */
export function userMessageWith(message: BaseMessage, next: ModelMessage): HumanMessage {
  // LangGraph would have given the app's object an id, by which it knows a message that is sent again.
  message.id ??= crypto.randomUUID();
  const { id, name, additional_kwargs, response_metadata } = message;
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Apps still keep their own fields there.
  return new HumanMessage({ id, name, additional_kwargs, response_metadata, content: contentWith(message, next) });
}

function recordFrom(text: string): Part {
  const record = fieldsOf(parsed(text));
  return typeof record.type === 'string' ? (record as Part) : { type: 'text', text };
}

/** The name is in one of three places. */
function renamed(part: Part, filename: string | undefined): Part {
  const named = <Value>(fields: Value): Value => ('filename' in fieldsOf(fields) ? { ...fields, filename } : fields);
  return named({ ...part, ...mapValues({ metadata: part.metadata, file: part.file }, named) });
}

const CALL_PARTS = /^(tool_use|tool_call|tool_call_chunk|input_json_delta|functionCall)$/;

/** A provider may read its own copy of an answer, or fetch that by its id. So a rewritten one keeps neither. */
export function answerWith(answer: AIMessage, content: MessageContent, calls: ToolCalls = []): AIMessage {
  return new AIMessage({
    name: answer.name,
    content: typeof content === 'string' ? content : content.filter(({ type }) => !CALL_PARTS.test(type)),
    tool_calls: calls,
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Providers still keep their signatures there.
    additional_kwargs: without(answer.additional_kwargs, 'tool_calls', 'reasoning', '__openai_function_call_ids__'),
    response_metadata: without(answer.response_metadata, 'output'),
  });
}

function rewritten(message: BaseMessage, next: ModelMessage | undefined): BaseMessage {
  if (!next) return message;
  if (next.role === 'user' && next.blocked) return new HumanMessage(textOf(next));
  const content = contentWith(message, next);
  if (AIMessage.isInstance(message)) {
    const calls = toolCallsOf(next).map(({ id, name, arguments: args }) => ({ id, name, args }));
    return answerWith(message, content, calls);
  }
  return withContent(message, content);
}

/** For a request only, since the copy's `lc_kwargs` still has the old content. */
const withContent = (message: BaseMessage, content: MessageContent): BaseMessage =>
  Object.assign(Object.create(Object.getPrototypeOf(message) as object) as BaseMessage, message, { content });

/** A veto leaves one in the history, and Anthropic refuses it. */
const isEmptyAnswer = (message: BaseMessage): boolean =>
  AIMessage.isInstance(message) && message.content.length === 0 && !message.tool_calls?.length;

export const writer: MessageWriter<BaseMessage> = {
  systemTexts: (message) => (isSystem(message) ? textsOf(message) : undefined),
  withSystemTexts(message, [...texts]) {
    const parts = partsOf(message).map((part) => (textIn(part) ? { ...part, text: texts.shift() } : part));
    return alike(parts, partsOf(message)) ? message : withContent(message, parts);
  },
  system: (text) => new SystemMessage(text),
  user: (text) => new HumanMessage(text),
  rewritten(message, next) {
    const changed = rewritten(message, next());
    return isEmptyAnswer(changed) ? [] : changed;
  },
};
