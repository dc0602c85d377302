import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from 'grammy';
import type { CallbackQuery, Message, MessageEntity, UserFromGetMe } from 'grammy/types';
import type { BotConfig } from '../channels/config.js';
import { KeyRefusal, isTransientStatus, Refusal } from '../channels/refusal.js';
import type { Channel, ChatAttachment, ChatMessage, ChatReceiver } from '../channel.js';
import { explainAbsence, unreachable } from './peers.js';

const POLL_SECONDS = 10;
/** Keeps a server that does not hold a poll open from being asked without end. */
const EMPTY_POLL_MS = 100;
/** Telegram ignores a message's entities past this many. */
const MOST_ENTITIES = 100;

/** grammY declares the signal of a polyfill, and takes any. */
type Signal = Parameters<Api['getMe']>[0];

/** Telegram makes a mention of any `@name`, unless it is marked as code. That leaves the text as it is. */
function asText(text: string): { entities: MessageEntity[]; link_preview_options: { is_disabled: true } } {
  const names = [...text.matchAll(/(?<![a-z\d])@\w+/gi)].map(({ index, 0: { length } }) => ({ offset: index, length }));
  const spans = names.length > MOST_ENTITIES ? [{ offset: 0, length: text.length }] : names;
  return { entities: spans.map((span) => ({ type: 'code', ...span })), link_preview_options: { is_disabled: true } };
}

function wordsOf(message: Message, me: UserFromGetMe): Pick<ChatMessage, 'text' | 'mentionsBot'> {
  const {
    text = message.caption ?? '',
    entities = message.caption_entities ?? [],
    reply_to_message: replied,
  } = message;
  const name = `@${me.username.toLowerCase()}`;
  // A command names its bot as in `/new@name`.
  const ends = entities
    .filter(({ type }) => type === 'mention' || type === 'bot_command')
    .map(({ offset, length }) => offset + length)
    .filter((end) => text.slice(0, end).toLowerCase().endsWith(name));
  // Every message of a topic is a reply to the one that opened it.
  const repliesToBot = replied?.from?.id === me.id && !replied.forum_topic_created;
  return {
    text: ends.reduceRight((rest, end) => rest.slice(0, end - name.length) + rest.slice(end), text),
    mentionsBot: ends.length > 0 || repliesToBot,
  };
}

function fileOf(message: Message): { file_id: string; mime_type?: string; file_size?: number } | undefined {
  const { photo, document, voice, audio, video, video_note } = message;
  const largest = photo?.at(-1);
  return largest ? { ...largest, mime_type: 'image/jpeg' } : (document ?? voice ?? audio ?? video ?? video_note);
}

const threadOf = ({ is_topic_message, message_thread_id }: Partial<Message>): string | undefined =>
  is_topic_message ? String(message_thread_id) : undefined;

const inThread = (thread: string | undefined): { message_thread_id?: number } =>
  thread === undefined ? {} : { message_thread_id: Number(thread) };

export async function telegram({ token, apiUrl = 'https://api.telegram.org' }: BotConfig): Promise<Channel> {
  const grammy = await import('grammy').catch(explainAbsence('Telegram', 'grammy@1'));
  const apiRoot = apiUrl.replace(/\/+$/, '');
  const api = new grammy.Api(token, { apiRoot, timeoutSeconds: POLL_SECONDS + 5 });
  let me: UserFromGetMe;

  function refuse(error: unknown): never {
    if (!(error instanceof grammy.GrammyError)) throw unreachable('Telegram', (error as { error?: unknown }).error);
    const { error_code: code, description, parameters } = error;
    // The token is part of the path, so a malformed one is a 404.
    if (code === 401 || code === 404) throw new KeyRefusal(`Telegram refused the token (${description})`);
    throw new Refusal(
      `Telegram answered ${code}: ${description}`,
      isTransientStatus(code),
      (parameters.retry_after ?? 0) * 1000,
    );
  }

  function attachmentsOf(message: Message): ChatAttachment[] {
    const file = fileOf(message);
    if (!file) return [];
    const download = async (signal: AbortSignal): Promise<Response> => {
      const { file_path: path = '' } = await api.getFile(file.file_id, signal as Signal).catch(refuse);
      return fetch(`${apiRoot}/file/bot${token}/${path}`, { signal });
    };
    return [{ mimeType: file.mime_type, bytes: file.file_size, download }];
  }

  async function hear(message: Message, receiver: ChatReceiver): Promise<void> {
    const { from, chat, message_id: id, sender_chat: onBehalfOf } = message;
    if (!from) return;
    await receiver.message({
      id: String(id),
      chat: String(chat.id),
      thread: threadOf(message),
      // What is sent on behalf of a chat has a made-up sender, the same for everyone.
      sender: { id: String(from.id), name: from.first_name, isBot: from.is_bot || onBehalfOf !== undefined },
      isGroup: chat.type !== 'private',
      attachments: attachmentsOf(message),
      ...wordsOf(message, me),
    });
  }

  async function press({ id, from, message, data }: CallbackQuery, receiver: ChatReceiver): Promise<void> {
    if (!message || data === undefined) return;
    const place = { chat: String(message.chat.id), thread: threadOf(message) };
    const text = await receiver.press({ ...place, id: String(message.message_id), senderId: String(from.id), data });
    // This only ends the button's spinner, and is refused for an old press.
    api.answerCallbackQuery(id, { text }).catch(() => undefined);
  }

  return {
    maxChars: 4096,
    // One message a second in a chat, 20 a minute in a group, whose id is negative, and 30 a second in all.
    pauseMs: (chat) => (chat.startsWith('-') ? 3000 : 1000),
    draftPauseMs: 50,

    async connect() {
      me = await api.getMe().catch(refuse);
    },

    // Not `bot.start()`, which confirms updates that were only tried. Here the next poll's offset confirms them.
    async listen(receiver, signal) {
      for (let offset: number | undefined; !signal.aborted;) {
        const asked = { offset, timeout: POLL_SECONDS, allowed_updates: ['message', 'callback_query'] as const };
        const updates = await api.getUpdates(asked, signal as Signal).catch(refuse);
        // After a quiet week the numbers start anew, perhaps below the old offset.
        offset = undefined;
        for (const { update_id: number, message, callback_query: query } of updates) {
          if (message) await hear(message, receiver);
          if (query) await press(query, receiver);
          offset = number + 1;
        }
        if (updates.length === 0) await sleep(EMPTY_POLL_MS);
      }
    },

    async send({ chat, thread }, text, buttons) {
      const row = buttons?.map(({ label, data }) => ({ text: label, callback_data: data }));
      const options = { ...asText(text), ...inThread(thread), reply_markup: row && { inline_keyboard: [row] } };
      return String((await api.sendMessage(chat, text, options).catch(refuse)).message_id);
    },

    async edit({ chat }, id, text) {
      await api.editMessageText(chat, Number(id), text, asText(text)).catch((error: unknown) => {
        // Telegram trims text, so one that has only grown by a space is the same.
        if (!String(error).includes('message is not modified')) refuse(error);
      });
    },

    remove: async ({ chat }, id) => void (await api.deleteMessage(chat, Number(id)).catch(refuse)),
    typing: async ({ chat, thread }) => void (await api.sendChatAction(chat, 'typing', inThread(thread)).catch(refuse)),
  };
}
