import * as z from 'zod';
import { HttpError } from '../../http/body.js';
import type { ContentBlock } from '../../messages/messages.js';
import { answer, type Answer } from '../answer.js';
import type { Chat } from '../chat.js';
import { say } from '../say.js';
import { attachment, notInline, parse, saidIn, type Said } from '../input.js';
import { checkOptions } from '../../messages/options.js';
import { eventStream, handlerFor, type Routed } from '../routes.js';
import { uiOptions, type UiOptions } from '../options.js';
import { startingWith, type Reader } from '../feed.js';
import { AgUiEncoder } from './encoder.js';

// Lists are checked an item at a time: the first fault ends it, and what is not taken is not read.
const list = z.array(z.unknown());
const input = z.object({
  threadId: z.string(),
  runId: z.string(),
  messages: list,
  resume: list.nullish(),
  forwardedProps: z.unknown().optional(),
});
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
  if (role !== 'user') return undefined;
  const { content } = parse(userMessage, messages.at(-1));
  return saidIn(id, typeof content === 'string' ? [{ type: 'text', text: content }] : content.map(blockOf));
}

/** With no new message and no answers, the client asks for the chat as it stands. Its `messages` are only ever given back to it. */
function post(body: unknown): Routed {
  const { resume, messages, forwardedProps, ...ids } = parse(input, body);
  const loads = (Object(forwardedProps) as { turnstream?: unknown }).turnstream === 'load';
  const answers = (resume ?? []).map(answerOf);
  const decides = answers.some(({ approved }) => approved !== undefined);
  // A client that keeps no calls still ends its list with the message that led to the interrupt.
  const mayBeNew = !decides || messages.some((message) => 'toolCalls' in Object(message));
  const said = mayBeNew ? newestIn(messages) : undefined;
  const seen = answers.map(({ id }) => id);
  // Only a run that cancels no interrupt can be meant to load the chat.
  const intent = answers.length > 0 ? 'regenerate' : 'either';
  if (said && decides) {
    throw new HttpError(400, 'A run takes answers or a new message. Send the answers first, or cancel the interrupts.');
  }
  const stream = (reader: Reader): Response =>
    eventStream(reader, new AgUiEncoder(ids, { messages, turnId: reader.id }));
  async function load(chat: Chat, idle = startingWith([{ type: 'end', asks: [] }])): Promise<Response> {
    const view = await chat.load();
    const reader = chat.follow(view.live) ?? idle;
    const isUnsent = loads && said && !view.drawn.some(({ prompt }) => prompt?.id === said.id);
    return eventStream(
      reader,
      new AgUiEncoder(ids, { messages, view, turnId: reader.id, unsent: isUnsent && messages.at(-1) }),
    );
  }
  async function action(chat: Chat): Promise<Response> {
    if (loads) return load(chat);
    if (said) return stream(await say(chat, { ...said, intent, seen, requestId: ids.runId }));
    if (answers.length === 0) return load(chat);
    const reader = await answer(chat, answers);
    // An answer that came too late leaves the client with a call whose end it has not been told.
    return reader.id === undefined ? load(chat, reader) : stream(reader);
  }
  return { chatId: ids.threadId, action };
}

/**
 * A fetch handler for AG-UI clients. A run with no new message loads the history, and follows the turn that is running.
 *
 * - A call's result is a `TOOL_CALL_RESULT`, with `{ status, content? }` as JSON. `status` is a `CallFate`, with
 *   `error` for `invalid`.
 * - Progress and handoffs are the `CUSTOM` events `tool_progress` and `handoff`.
 * - Text is withdrawn by a `MESSAGES_SNAPSHOT` without it, so the client must send all its messages.
 * - A note is an empty message, whose `metadata` has the outcome's `status` and `code`, or `replacedCalls`. In the
 *   history, a reply that was cut short has `metadata.stopReason`.
 * - An approval is an interrupt. `cancelled` denies one that waits, and leaves a deferred one pending. A new message
 *   must cancel them all, and gets 400 if it comes with answers.
 * - To edit or regenerate, end the list with that message, under its old id. To try a lost request again, keep its
 *   `runId`. To only load the history while the list ends with the user's message, call `setMessages([])` first.
 * - An attachment is a part whose `source` is `data`. `metadata.filename` names it.
 * - The outcome is a `RUN_FINISHED` with `{ status, code, stopReason }` as its `result`, or a `RUN_ERROR`.
 * - `DELETE {url}/{threadId}/stream` stops the turn, and its run finishes as `cancelled`.
 * - The client's `tools`, `context` and `state` are ignored. So is `forwardedProps`, but for the key `turnstream`,
 *   which is `followAgUi`'s.
 *
 * @example
 * export const POST = agUiHandler({
 *   agent,
 *   async authorize(request) {
 *     const user = await userOf(request);
 *     return user && { senderId: user.id };
 *   },
 * });
 */
export function agUiHandler(options: UiOptions): (request: Request) => Promise<Response> {
  return handlerFor(checkOptions('agUiHandler', uiOptions, options), { post });
}
