import { firstValueFrom, timer } from 'rxjs';
import type { ChatButton, ChatPlace } from '../../channel.js';
import { FORMATTING, type Sending } from '../../formatting.js';
import { DISCORD, discordLiteral, type DiscordText } from '../../markup/discord.js';
import { remembering } from '../asking.js';
import type { Client } from './client.js';

/** Discord may bar a bot that opens many private chats quickly, and names no rate. */
const OPENING_PAUSE_MS = 1000;

export function sending({ core, api, refuse }: Client): Sending<DiscordText> {
  const { ButtonStyle, ComponentType } = core;
  let nextOpeningAt = 0;

  const chatWith = remembering(async (userId: string) => {
    const waitMs = Math.max(0, nextOpeningAt - performance.now());
    nextOpeningAt = performance.now() + waitMs + OPENING_PAUSE_MS;
    await firstValueFrom(timer(waitMs));
    return (await api.users.createDM(userId).catch(refuse)).id;
  });

  async function send(
    { chat, thread = chat }: ChatPlace,
    body: DiscordText,
    buttons: readonly ChatButton[] = [],
  ): Promise<string> {
    const row = buttons.map(
      ({ label, data }) =>
        ({ type: ComponentType.Button, style: ButtonStyle.Secondary, label, custom_id: data }) as const,
    );
    const components = row.length > 0 ? [{ type: ComponentType.ActionRow, components: row } as const] : [];
    return (await api.channels.createMessage(thread, { ...body, components }).catch(refuse)).id;
  }

  async function edit({ chat, thread = chat }: ChatPlace, id: string, body: DiscordText): Promise<void> {
    await api.channels.editMessage(thread, id, { ...body, components: [] }).catch(refuse);
  }

  return {
    maxChars: DISCORD.maxChars,
    sizeOf: DISCORD.sizeOf,
    // Discord states a channel's limit in each answer, and the library keeps to that. In all it takes 50 calls a second.
    pauseMs: () => 1000,
    draftPauseMs: 50,
    [FORMATTING]: { dialect: DISCORD, send, edit },
    send: (place, text, buttons) => send(place, discordLiteral(text), buttons),
    edit: (place, id, text) => edit(place, id, discordLiteral(text)),
    remove: ({ chat, thread = chat }, id) => api.channels.deleteMessage(thread, id).catch(refuse),
    typing: ({ chat, thread = chat }) => api.channels.showTyping(thread).catch(refuse),
    chatWith,
  };
}
