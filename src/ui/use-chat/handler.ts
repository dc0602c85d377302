import * as z from 'zod';
import { HttpError } from '../../http/body.js';
import type { ContentBlock } from '../../messages/messages.js';
import { answer, type Answer } from '../answer.js';
import { say } from '../say.js';
import { attachment, notInline, parse, saidIn, type Saying } from '../input.js';
import { checkOptions } from '../../messages/options.js';
import { eventStream, handlerFor, json, noContent, type Routed } from '../routes.js';
import { uiOptions, type UiOptions } from '../options.js';
import type { Reader } from '../feed.js';
import { ChatEncoder, uiMessages } from './encoder.js';

// Lists are checked an item at a time: the first fault ends it, and what is not taken is not read.
const request = z.object({
  id: z.string(),
  messages: z.array(z.unknown()).min(1),
  messageId: z.string().nullish(),
  trigger: z.string().nullish(),
});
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

/** `messageId` names the message that is edited, or the reply that is regenerated, if the page has said which. */
function intentOf(
  id: string | undefined,
  { trigger, messageId }: z.infer<typeof request>,
): Pick<Saying, 'intent' | 'requestId' | 'seen'> {
  if (trigger === 'regenerate-message') {
    return { intent: 'regenerate', ...(messageId && messageId !== id && { requestId: messageId, seen: [messageId] }) };
  }
  // Where a transport leaves both out, new words under an old id are all that tells an edit.
  return !trigger || (id !== undefined && messageId === id) ? { intent: 'edit' } : { intent: 'send', requestId: id };
}

/** Takes the newest message. Or the one that `messageId` names, where the person answered in an earlier one. */
function post(body: unknown, stream: (reader: Reader, messageId?: string) => Response): Routed {
  const given = parse(request, body);
  const { id: chatId, messages, messageId } = given;
  const named = messages.findLast((one) => messageId && (Object(one) as { id?: unknown }).id === messageId);
  const { id, role, parts } = parse(message, named ?? messages.at(-1));
  if (role === 'user') {
    const saying = { ...saidIn(id, parts.flatMap(blockOf)), ...intentOf(id, given) };
    return { chatId, action: async (chat) => stream(await say(chat, saying)) };
  }
  if (given.trigger === 'regenerate-message')
    throw new HttpError(400, 'Only a reply to a message of yours can be regenerated.');
  const answers = role === 'assistant' ? parts.flatMap(answerOf) : [];
  if (answers.length > 0) return { chatId, action: async (chat) => stream(await answer(chat, answers), id) };
  throw new HttpError(400, "The newest message is not the user's, and answers no approval.");
}

export interface ChatHandlerOptions extends UiOptions {
  /**
   * The major version of the page's `ai` package. With 7, withdrawn text is removed from the page, by a chunk that is
   * fatal to 6. The default, 6, works with both, and only marks such text.
   */
  readonly sdk?: 6 | 7;
}

const schema = uiOptions.extend({ sdk: z.literal([6, 7], 'Give 6 or 7').default(6) });

/**
 * A fetch handler for the AI SDK's `useChat`. Give it every method, on its path and all below it.
 *
 * `GET {id}/messages` gives `UIMessage[]`, with the user's queued messages and without the replies that are under way.
 * `GET {id}/stream` streams those from their start. `GET {id}/changes?since=` gives a new `version` once the chat
 * differs from that one, or 204 after 25 s. No turn waits for its client to read.
 *
 * - Of `sendMessage({ text, files })`, images become the message's `images`, and all else its `files`.
 * - A call's `output.status` is `running`, and not marked `preliminary`, while the page is asked about another call of
 *   its step. That is because `useChat` sends no answer until every other call has an output.
 * - After an edit or a regeneration, the model is told which tools had run, and which deferred calls were denied or had
 *   expired. The new reply starts with a `data-replaced` part that lists those `calls`, each with its `fate`.
 * - A message that no page sent stays untrusted when it is regenerated. An edit never starts an idle reset.
 * - A request that comes twice runs once, and gets the same reply. So does `regenerate()` after a lost connection, if
 *   the reply had not been sent yet. A page that is out of date gets 409.
 *
 * @example
 * export const POST = chatHandler({
 *   agent,
 *   async authorize(request) {
 *     const user = await userOf(request);
 *     return user && { senderId: user.id };
 *   },
 * });
 */
export function chatHandler(options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  const { sdk, ...settings } = checkOptions('chatHandler', schema, options);
  const stream = (reader: Reader, messageId = reader.id): Response =>
    eventStream(reader, new ChatEncoder(messageId, sdk === 7));

  return handlerFor(settings, {
    post: (body) => post(body, stream),
    routes: {
      async 'GET stream'(chat) {
        const reader = await chat.resume();
        return reader ? stream(reader) : noContent();
      },
      'GET messages': async (chat) => json(uiMessages(await chat.load())),
    },
    changed: (chat, view) => ({ messages: uiMessages(chat.loaded(view)), resume: view.live.length > 0 }),
  });
}
