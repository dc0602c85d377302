import * as z from 'zod';
import { HttpError } from '../../http/body.js';
import type { ContentBlock } from '../../messages/messages.js';
import type { Answer } from '../chat.js';
import { attachment, notInline, parse, saidIn, type Said } from '../input.js';
import { isShownId } from '../shown.js';

/** With neither `said` nor `answers`, the client asks for the chat as it stands. */
export interface RunInput {
  readonly threadId: string;
  readonly runId: string;
  /** As the client has them. They are only ever given back to it. */
  readonly messages: readonly unknown[];
  readonly said?: Said;
  readonly answers: readonly Answer[];
}

// Lists are checked an item at a time: the first fault ends it, and what is not taken is not read.
const list = z.array(z.unknown());
const input = z.object({ threadId: z.string(), runId: z.string(), messages: list, resume: list.nullish() });
const anyMessage = z.object({ id: z.string().optional(), role: z.string() });
const userMessage = z.object({ content: z.union([z.string(), list]) });
const part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({
    type: z.enum(['image', 'audio', 'video', 'document']),
    source: z.object({ type: z.string(), value: z.string(), mimeType: z.string().default('') }),
    metadata: z.object({ filename: z.string().optional() }).catch({}),
  }),
]);
const resumeEntry = z.discriminatedUnion('status', [
  z.object({ status: z.literal('resolved'), interruptId: z.string(), payload: z.object({ approved: z.boolean() }) }),
  z.object({ status: z.literal('cancelled'), interruptId: z.string() }),
]);

function blockOf(given: unknown): ContentBlock {
  const block = parse(part, given);
  if (block.type === 'text') return block;
  const { type, value: data, mimeType } = block.source;
  if (type !== 'data') throw notInline();
  return attachment({ data, mimeType, name: block.metadata.filename });
}

function answerOf(given: unknown): Answer {
  const entry = parse(resumeEntry, given);
  return { id: entry.interruptId, approved: entry.status === 'resolved' ? entry.payload.approved : undefined };
}

function newestIn(messages: readonly unknown[]): Said | undefined {
  if (messages.length === 0) return undefined;
  const { id, role } = parse(anyMessage, messages.at(-1));
  // A history ends with the user's message if its reply was cancelled, or is still being written.
  if (role !== 'user' || isShownId(id)) return undefined;
  const { content } = parse(userMessage, messages.at(-1));
  return saidIn(id, typeof content === 'string' ? [{ type: 'text', text: content }] : content.map(blockOf));
}

export function parseInput(body: unknown): RunInput {
  const { resume, ...run } = parse(input, body);
  const answers = (resume ?? []).map(answerOf);
  if (answers.length === 0) return { ...run, answers, said: newestIn(run.messages) };
  // A client that keeps no calls still ends its list with the message that led to the interrupt.
  const said = run.messages.some((message) => 'toolCalls' in Object(message)) ? newestIn(run.messages) : undefined;
  if (said && answers.some(({ approved }) => approved !== undefined)) {
    throw new HttpError(400, 'A run takes answers or a new message. Send the answers first, or cancel the interrupts.');
  }
  return { ...run, answers, said };
}
