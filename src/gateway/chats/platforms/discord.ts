import type { APIInteraction, GatewayMessageCreateDispatchData, MessageFlags } from '@discordjs/core';
import type { SessionInfo } from '@discordjs/ws';
import { messageOf } from '../../../errors/errors.js';
import type { BotConfig } from '../channels/config.js';
import { DISCORD_CHARS, escapeDiscord } from '../channels/formats.js';
import { KeyRefusal, isTransientStatus, Refusal } from '../channels/refusal.js';
import type { Channel, ChatReceiver } from '../channel.js';
import { explainAbsence, unreachable } from './peers.js';

const absent = explainAbsence('Discord', '@discordjs/core@2 @discordjs/rest@2 @discordjs/ws@2');

/** The library waits out a shorter rate limit by itself. A longer one would outlast the call's deadline. */
const LONGEST_WAIT_MS = 5000;
/** An older session is not resumed, in case it is its own address that is down. */
const RESUME_MS = 5 * 60_000;

export async function discord({ token, apiUrl }: BotConfig): Promise<Channel> {
  const core = await import('@discordjs/core').catch(absent);
  const { REST, RateLimitError, DiscordAPIError, HTTPError } = await import('@discordjs/rest').catch(absent);
  const { WebSocketManager, WebSocketShardEvents: Events } = await import('@discordjs/ws').catch(absent);
  const { ButtonStyle, ComponentType, GatewayDispatchEvents, GatewayIntentBits, InteractionType, MessageType } = core;
  const rest = new REST({
    ...(apiUrl && { api: apiUrl.replace(/\/+$/, '') }),
    retries: 0,
    rejectOnRateLimit: ({ retryAfter }) => retryAfter > LONGEST_WAIT_MS,
  }).setToken(token);
  const api = new core.API(rest);
  /** By shard. They outlive a connection, so that the next one is sent what was missed. */
  const sessions = new Map<number, SessionInfo | null>();
  let heardAt = 0;
  let me: string | undefined;

  const asText = (text: string): { content: string; allowed_mentions: { parse: [] }; flags: MessageFlags } => ({
    content: escapeDiscord(text),
    allowed_mentions: { parse: [] },
    flags: core.MessageFlags.SuppressEmbeds,
  });

  function refuse(error: unknown): never {
    if (error instanceof RateLimitError) throw new Refusal('Discord answered 429', true, error.retryAfter);
    if (!(error instanceof DiscordAPIError || error instanceof HTTPError)) throw unreachable('Discord', error);
    const { status, message } = error;
    if (status !== 401) throw new Refusal(`Discord answered ${status}: ${message}`, isTransientStatus(status));
    // The library has forgotten the token, and would make no further call.
    rest.setToken(token);
    throw new KeyRefusal(`Discord refused the token (${message})`);
  }

  async function hear(message: GatewayMessageCreateDispatchData, receiver: ChatReceiver): Promise<void> {
    const { id, type, author, content, mentions, attachments } = message;
    if (type !== MessageType.Default && type !== MessageType.Reply) return;
    await receiver.message({
      id,
      // A thread is a channel of its own.
      chat: message.channel_id,
      sender: {
        id: author.id,
        name: author.global_name ?? author.username,
        isBot: author.bot === true || message.webhook_id !== undefined,
      },
      text: content.replaceAll(new RegExp(`<@!?${me}>`, 'g'), ''),
      isGroup: message.guild_id !== undefined,
      mentionsBot: mentions.some((user) => user.id === me),
      attachments: attachments.map(({ content_type: mimeType, size: bytes, url }) => ({
        mimeType,
        bytes,
        download: (signal) => fetch(url, { signal }),
      })),
    });
  }

  async function press(interaction: APIInteraction, receiver: ChatReceiver): Promise<void> {
    if (interaction.type !== InteractionType.MessageComponent) return;
    const { id, token: key, channel, message, member, user = member?.user, data } = interaction;
    if (!user) return;
    const content = await receiver.press({ chat: channel.id, id: message.id, senderId: user.id, data: data.custom_id });
    if (content) await api.interactions.reply(id, key, { content, flags: core.MessageFlags.Ephemeral });
    else await api.interactions.deferMessageUpdate(id, key);
  }

  return {
    maxChars: DISCORD_CHARS,
    sizeOf: (text) => escapeDiscord(text).length,
    // Discord states a channel's limit in each answer, and the library keeps to that. In all it takes 50 calls a second.
    pauseMs: () => 1000,
    draftPauseMs: 50,

    async connect() {
      me = (await api.users.getCurrent().catch(refuse)).id;
    },

    async listen(receiver, signal) {
      if (Date.now() - heardAt > RESUME_MS) sessions.clear();
      let over = false;
      const manager = new WebSocketManager({
        token,
        rest,
        // Direct messages and mentions come with their text, so no privileged intent is needed.
        intents: GatewayIntentBits.GuildMessages | GatewayIntentBits.DirectMessages,
        // `destroy` misses a shard that is about to reconnect. That asks for its session first, and is left waiting here.
        retrieveSessionInfo: (shard) => (over ? new Promise(() => undefined) : (sessions.get(shard) ?? null)),
        updateSessionInfo: (shard, session) => void (over || sessions.set(shard, session)),
      });
      manager.on(Events.HeartbeatComplete, () => (heardAt = Date.now()));
      manager.on(Events.Dispatch, (event) => {
        heardAt = Date.now();
        // Discord takes no acknowledgement, and the receiver logs a message that it could not store.
        if (event.t === GatewayDispatchEvents.MessageCreate) hear(event.d, receiver).catch(() => undefined);
        if (event.t === GatewayDispatchEvents.InteractionCreate) press(event.d, receiver).catch(() => undefined);
      });
      const listening = new AbortController();
      await new Promise<void>((resolve, reject) => {
        const end = (error?: Refusal): void => {
          over = true;
          if (error) reject(error);
          else resolve();
        };
        signal.addEventListener('abort', () => end(), listening);
        // By itself the library would try twice a second, in silence, and give up the session.
        manager.on(Events.SocketError, (error) => end(unreachable('Discord', error)));
        manager.on(Events.Error, ({ message }) => end(new Refusal(`Discord ended the connection: ${message}`, false)));
        manager
          .connect()
          .catch((error: unknown) => end(new Refusal(`Discord gave no connection: ${messageOf(error)}`, true)));
      }).finally(async () => {
        listening.abort();
        await manager.destroy();
      });
    },

    async send({ chat, thread = chat }, text, buttons = []) {
      const row = buttons.map(
        ({ label, data }) =>
          ({ type: ComponentType.Button, style: ButtonStyle.Secondary, label, custom_id: data }) as const,
      );
      const components = row.length > 0 ? [{ type: ComponentType.ActionRow, components: row } as const] : [];
      return (await api.channels.createMessage(thread, { ...asText(text), components }).catch(refuse)).id;
    },

    edit: async ({ chat, thread = chat }, id, text) =>
      void (await api.channels.editMessage(thread, id, { ...asText(text), components: [] }).catch(refuse)),
    remove: ({ chat, thread = chat }, id) => api.channels.deleteMessage(thread, id).catch(refuse),
    typing: ({ chat, thread = chat }) => api.channels.showTyping(thread).catch(refuse),
    chatWith: async (userId) => (await api.users.createDM(userId).catch(refuse)).id,
  };
}
