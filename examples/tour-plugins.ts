// Eight plugins, two for each of the four modes.
import { defineTool, mapText, textOf, type InboundMessage, type Plugin } from 'turnstream';
import { z } from 'zod';

/** Modifying: the contexts of all such plugins join, highest priority first. */
const knowledge = (id: string, priority: number, factFor: (senderId?: string) => string | undefined): Plugin => ({
  id,
  register: (api) =>
    api.on('before_prompt_build', (_event, { senderId }) => ({ prependContext: factFor(senderId) }), { priority }),
});

/** Claiming: the first to answer `handled: true` has the message, and the agent never sees it. */
const claimer = (channel: string, priority: number): Plugin => ({
  id: `${channel}-claimer`,
  register: (api) =>
    api.on(
      'inbound_claim',
      (message) =>
        message.channel === channel ? { handled: true, reply: { text: `Handled by the ${channel} bot.` } } : null,
      { priority },
    ),
});

/** Void: these two watch the same event side by side, and the turn waits for neither. */
const tokenMeter: Plugin = {
  id: 'token-meter',
  register(api) {
    let total = 0;
    api.on('llm_output', ({ usage }) =>
      api.logger.info?.(`token-meter: ${(total += usage?.total ?? 0)} tokens so far`),
    );
  },
};

const auditLog: Plugin = {
  id: 'audit-log',
  register: (api) =>
    api.on('llm_output', ({ provider, model, assistantTexts }, { sessionKey }) =>
      api.logger.info?.(
        `audit-log: ${provider}/${model} wrote ${assistantTexts.join('').length} characters in ${sessionKey}`,
      ),
    ),
};

/** Sync: each sees the message as the one before left it, and a veto stops the rest. */
const wordFilter: Plugin = {
  id: 'word-filter',
  register: (api) =>
    api.on(
      'before_message_write',
      ({ message }) =>
        /\bpassword\b/i.test(textOf(message))
          ? { block: true }
          : { message: mapText(message, (text) => text.replace(/\bdarn\b/gi, '****')) },
      { priority: 300 },
    ),
};

const formatter: Plugin = {
  id: 'formatter',
  register: (api) =>
    api.on(
      'before_message_write',
      ({ message }) => ({ message: mapText(message, (text) => text.replace(/ {2,}/g, ' ')) }),
      {
        priority: 100,
      },
    ),
};

export const tourPlugins: Plugin[] = [
  knowledge('product-docs', 100, () => 'Product docs: the shop sells umbrellas.'),
  knowledge('user-notes', 50, (senderId) => (senderId === 'ada' ? 'User notes: Ada likes short answers.' : undefined)),
  tokenMeter,
  auditLog,
  claimer('telegram', 200),
  claimer('discord', 100),
  wordFilter,
  formatter,
];

export const tourTools = {
  weather: defineTool({
    description: 'Gives the weather in a city.',
    parameters: z.object({ city: z.string() }),
    execute: ({ city }) => `It is raining in ${city}.`,
  }),
};

export const tourMessages: InboundMessage[] = [
  { sessionKey: 'telegram:ada', channel: 'telegram', from: 'ada', content: 'Hello from Telegram' },
  {
    sessionKey: 'web:ada',
    channel: 'web',
    from: 'ada',
    content: 'The   darn sky is grey.\ncall weather {"city":"Oslo"}',
  },
  { sessionKey: 'web:ada', channel: 'web', from: 'ada', content: 'My password is hunter2' },
];
