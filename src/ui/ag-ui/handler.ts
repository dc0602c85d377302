import { checkOptions } from '../../messages/options.js';
import type { Chat } from '../chat.js';
import { eventStream } from '../event-stream.js';
import { uiOptions, type UiOptions } from '../options.js';
import { startingWith } from '../feed.js';
import { handlerFor } from '../routes.js';
import { AgUiEncoder, agUiMessage } from './encoder.js';
import { parseInput, type RunInput } from './request.js';

async function run(chat: Chat, { said, answers, messages, ...ids }: RunInput): Promise<Response> {
  if (said) return eventStream(chat.say(said), new AgUiEncoder(ids, { messages }));
  if (answers.length > 0) return eventStream(await chat.answer(answers), new AgUiEncoder(ids, { messages }));
  const { messages: shown, asks, running = startingWith([{ type: 'end', asks: [] }]) } = await chat.load();
  return eventStream(running, new AgUiEncoder(ids, { messages: shown.map(agUiMessage), snapshot: true, asks }));
}

/**
 * A fetch handler for AG-UI clients. A run with no new message loads the history, and follows the turn that is running.
 *
 * @example
 * export const POST = agUiHandler({
 *   agent,
 *   async authorize(request, { chatId }) {
 *     const user = await userOf(request);
 *     return user && { sessionKey: JSON.stringify([user.id, chatId]) };
 *   },
 * });
 */
export function agUiHandler(options: UiOptions): (request: Request) => Promise<Response> {
  return handlerFor(checkOptions('agUiHandler', uiOptions, options), {
    post(body) {
      const input = parseInput(body);
      return { chatId: input.threadId, action: (chat) => run(chat, input) };
    },
  });
}
