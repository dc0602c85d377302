import * as z from 'zod';
import { checkOptions } from '../../messages/options.js';
import { eventStream } from '../event-stream.js';
import { uiOptions, type UiOptions } from '../options.js';
import type { Reader } from '../feed.js';
import { handlerFor, noContent, type Action } from '../routes.js';
import { ChatEncoder, uiMessages } from './encoder.js';
import { parseRequest } from './request.js';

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
 * @example
 * export const POST = chatHandler({
 *   agent,
 *   async authorize(request, { chatId }) {
 *     const user = await userOf(request);
 *     return user && { sessionKey: JSON.stringify([user.id, chatId]) };
 *   },
 * });
 */
export function chatHandler(options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  const { sdk, ...settings } = checkOptions('chatHandler', schema, options);
  const stream = (reader: Reader, messageId = reader.id): Response =>
    eventStream(reader, new ChatEncoder(messageId, sdk === 7));

  return handlerFor(settings, {
    post(body) {
      const request = parseRequest(body);
      const action: Action = async (chat) =>
        'said' in request
          ? stream(chat.say(request.said))
          : stream(await chat.answer(request.answers), request.messageId);
      return { chatId: request.chatId, action };
    },
    routes: {
      async 'GET stream'(chat) {
        const reader = await chat.resume();
        return reader ? stream(reader) : noContent();
      },
      'GET messages': async (chat) =>
        Response.json(uiMessages(await chat.load()), { headers: { 'cache-control': 'no-store' } }),
    },
  });
}
