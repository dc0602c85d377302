import * as z from 'zod';
import { HttpError } from '../../http/body.js';
import type { ContentBlock } from '../../messages/messages.js';
import type { Answer } from '../chat.js';
import { attachment, notInline, parse, saidIn, type Said } from '../input.js';

type ChatRequest = { readonly chatId: string } & (
  { readonly said: Said } | { readonly answers: readonly Answer[]; readonly messageId?: string }
);

// Lists are checked an item at a time: the first fault ends it, and what is not taken is not read.
const request = z.object({ id: z.string(), messages: z.array(z.unknown()).min(1), messageId: z.string().nullish() });
const message = z.object({ id: z.string().optional(), role: z.string(), parts: z.array(z.unknown()) });
const anyPart = z.object({ type: z.string(), state: z.string().optional() });
const textPart = z.object({ text: z.string() });
const filePart = z.object({ url: z.string(), mediaType: z.string(), filename: z.string().optional() });
const answeredPart = z.object({
  toolCallId: z.string(),
  approval: z.object({ id: z.string(), approved: z.boolean() }),
});

function blockOf(part: unknown): ContentBlock | [] {
  const { type } = parse(anyPart, part);
  if (type === 'text') return { type, text: parse(textPart, part).text };
  if (type !== 'file') return [];
  const { url, mediaType, filename: name } = parse(filePart, part);
  const [head, declared = ''] = /^data:([^,]{0,300});base64,/.exec(url) ?? [];
  if (!head) throw notInline();
  // A browser gives no type for a file whose extension it does not know, except in the URL.
  return attachment({ data: url.slice(head.length), mimeType: mediaType || declared, name });
}

function answerOf(part: unknown): Answer | [] {
  if (parse(anyPart, part).state !== 'approval-responded') return [];
  const { toolCallId, approval } = parse(answeredPart, part);
  return { ...approval, callId: toolCallId };
}

/** Takes the newest message. Or the one that `messageId` names, where the person answered in an earlier one. */
export function parseRequest(body: unknown): ChatRequest {
  const { id: chatId, messages, messageId } = parse(request, body);
  const named = messages.findLast((one) => messageId && (Object(one) as { id?: unknown }).id === messageId);
  const { id, role, parts } = parse(message, named ?? messages.at(-1));
  if (role === 'user') return { chatId, said: saidIn(id, parts.flatMap(blockOf)) };
  const answers = role === 'assistant' ? parts.flatMap(answerOf) : [];
  if (answers.length > 0) return { chatId, answers, messageId: id };
  throw new HttpError(400, "The newest message is not the user's, and answers no approval.");
}
