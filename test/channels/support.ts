import { ReplaySubject } from 'rxjs';
import { createHooks, type Chunk } from 'turnstream';
import type { Channel, ChatMessage, ChatReceiver } from 'turnstream/gateway';
import type { ChatRules } from '../../src/gateway/chats/channels/config.js';
import { expect } from 'vitest';
import { z } from 'zod';
import { eventually, startGateway } from '../gateway/support.js';
import { buttonOf, type Posted } from '../support/chat-mock.js';
import { recordingLogger } from '../support/logger.js';

export type Setup = NonNullable<Parameters<typeof startGateway>[0]>;

/** A model's answer that the test writes. */
export function slowAnswer() {
  const chunks$ = new ReplaySubject<Chunk>();
  return {
    step: () => chunks$,
    write: (text: string) => chunks$.next({ type: 'text', text }),
    end: () => (chunks$.next({ type: 'finish', stopReason: 'stop' }), chunks$.complete()),
    fail: (error: Error) => chunks$.error(error),
  };
}

export const CALL = { toolCalls: [{ name: 'refund', arguments: { order: 7 } }] };

/** A `refund` tool behind a guard that gives this answer. */
export function guardedRefund(approval: object = {}, more: object = {}) {
  const refunds: unknown[] = [];
  const hooks = createHooks({ logger: recordingLogger() });
  hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Refund?', ...approval }, ...more }), {
    matcher: ['refund'],
  });
  const refund = {
    description: 'Refunds an order',
    parameters: z.looseObject({}),
    execute: (params: unknown) => (refunds.push(params), 'Refunded'),
  };
  const setup = { hooks, agent: { tools: { refund } } };
  // Not enumerable, so that the rest can be spread into a gateway's options.
  return Object.defineProperty(setup, 'refunds', { value: refunds }) as typeof setup & { refunds: unknown[] };
}

export const questionIn = ({ posted }: { posted: Posted[] }) =>
  eventually(() => structuredClone(posted.find(({ buttons }) => buttons.length > 0) ?? expect.fail('No buttons yet')));

/** A channel of one's own, in memory and with no rate limit. */
export function ownChannel(overrides: Partial<Channel> = {}) {
  const posted: Posted[] = [];
  const history: string[] = [];
  /** Each write throws the next of these, if it is an error. */
  const failures: (Error | undefined)[] = [];
  const receivers = new Set<ChatReceiver>();
  let ids = 0;
  const write = (text: string) => {
    const failure = failures.shift();
    if (failure) throw failure;
    history.push(text);
  };
  const find = (id: string) => {
    const found = posted.find((one) => one.id === id);
    if (!found) throw Object.assign(new Error('No such message'), { passing: false });
    return found;
  };
  const channel: Channel = {
    maxChars: 300,
    pauseMs: () => 0,
    connect: async () => undefined,
    listen: (receiver, signal) =>
      new Promise((resolve) => {
        receivers.add(receiver);
        signal.addEventListener('abort', () => (receivers.delete(receiver), resolve()));
      }),
    async send(place, text, buttons = []) {
      write(text);
      posted.push({ id: String(++ids), ...place, text, buttons: [...buttons] });
      return String(ids);
    },
    edit: async (_place, id, text) => void (write(text), Object.assign(find(id), { text, buttons: [] })),
    remove: async (_place, id) => void posted.splice(posted.indexOf(find(id)), 1),
    ...overrides,
  };
  const receiver = () => eventually(() => [...receivers][0] ?? expect.fail('Nobody listens'));
  return {
    ...{ channel, posted, history, failures, receivers },
    texts: (chat?: string) => posted.filter((one) => !chat || one.chat === chat).map(({ text }) => text),
    async say(text: string, { from = 'ada', ...fields }: Partial<ChatMessage> & { from?: string } = {}) {
      const message = { id: String(++ids), chat: from, sender: { id: from }, isGroup: false, mentionsBot: false };
      await (await receiver()).message({ ...message, text, ...fields });
    },
    press: async (on: Posted, label: string, senderId = 'ada') =>
      (await receiver()).press({ chat: on.chat, id: on.id, senderId, data: buttonOf(on, label).data }),
  };
}

export const RULES = { allowFrom: ['ada', 'bob'], owners: ['ada'] };
export const IN_GROUP = { chat: 'team', isGroup: true, mentionsBot: true };

/** A gateway whose only channel, `own`, is in memory. */
export async function startChat(setup: Setup = {}, rules: ChatRules = RULES, chat = ownChannel()) {
  const started = await startGateway({ channels: { own: { channel: chat.channel, ...rules } }, ...setup });
  const shows = (...texts: unknown[]) => eventually(() => expect(chat.texts()).toEqual(texts));
  const idle = () => eventually(async () => expect((await started.json('/api/runs?status=owed')).runs).toEqual([]));
  return { ...started, chat, shows, idle };
}
