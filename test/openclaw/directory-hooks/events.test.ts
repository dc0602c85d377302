import { createAgent, createHooks, type AgentOptions, type Trace } from 'turnstream';
import { expect, it } from 'vitest';
import { INTERNAL_EVENT_KEYS } from '../../../src/openclaw/host/internal-keys.js';
import { onInternalEvent } from '../../../src/openclaw/host/internal-events.js';
import type { InternalEvent, InternalHandler } from '../../../src/openclaw/host/internal-events.js';
import { scriptedModel } from '../../../src/testing/scripted-model.js';
import { recordingLogger } from '../../support/logger.js';

const pause = () => new Promise((resolve) => setTimeout(resolve, 10));

function setUp(options: Partial<AgentOptions> = {}) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const model = scriptedModel(Array.from({ length: 9 }, () => 'Hi'));
  const delivered: string[] = [];
  const agent = createAgent({ hooks, model, deliver: ({ content }) => void delivered.push(content), ...options });
  const on = (id: string, key: string, handler: InternalHandler, timeoutMs?: number) =>
    hooks.use({ id, register: (api) => onInternalEvent(api, key, handler, { timeoutMs }) });
  const say = (content: string) =>
    agent.send({ sessionKey: 'a', content, from: 'ann', channel: 'irc', commandAuthorized: true });
  return { logger, hooks, model, agent, delivered, on, say };
}

it('fires every key that it accepts', async () => {
  const { hooks, agent, on, say } = setUp();
  const seen = new Map<string, InternalEvent>();
  for (const key of INTERNAL_EVENT_KEYS) on(key, key, (event) => seen.has(key) || seen.set(key, event));
  await hooks.dispatch('gateway_start', {});
  for (const text of ['one', '/new', 'two', 'three', '/compact', '/reset', '/stop']) await say(text);
  const expiring = createAgent({ hooks, model: scriptedModel(['a', 'b']), idleResetMs: 1 });
  for (const content of ['a', 'b']) await expiring.send({ sessionKey: 'b', content }).then(pause);
  await Promise.all([agent.close(), expiring.close(), hooks.dispatch('gateway_stop', { reason: 'test' })]);

  expect([...seen.keys()].sort()).toEqual([...INTERNAL_EVENT_KEYS].sort());
  for (const [key, { type, action }] of seen) expect([type, `${type}:${action}`]).toContain(key);
  expect(seen.get('command:new')).toMatchObject({
    sessionKey: 'a',
    context: {
      senderId: 'ann',
      commandSource: 'irc',
      messages: [
        { role: 'user', content: 'one' },
        { role: 'assistant', content: 'Hi' },
      ],
    },
  });
  expect(seen.get('message:received')?.context).toMatchObject({ from: 'ann', content: 'one', channelId: 'irc' });
  expect(seen.get('message:sent')?.context).toMatchObject({ to: 'ann', content: 'Hi', success: true });
});

it('runs handlers one after another on one event, past a throw and a hang, and sends one reply', async () => {
  const { hooks, logger, delivered, on, say } = setUp();
  const traces: Trace[] = [];
  hooks.trace$.subscribe((trace) => trace.hook === 'before_reset' && traces.push(trace));
  let hung: AbortSignal | undefined;
  on('slow', 'command:new', ({ messages }) => pause().then(() => messages.push('slow')));
  on('throws', 'command:new', () => Promise.reject(new Error('Boom')));
  on('hangs', 'command:new', (_, { signal }) => new Promise(() => (hung = signal)), 50);
  // Its deadline is shorter than its wait in line.
  on('last', 'command:new', ({ messages }) => Promise.resolve(messages.push(`after ${messages.length}`)), 5);
  on('type', 'command', ({ messages }) => messages.push('type'));
  await say('/new');
  expect(delivered).toEqual(['type\n\nslow\n\nafter 2', 'Started a new session.']);
  expect(traces.map(({ pluginId, outcome }) => [pluginId, outcome === 'ok'])).toEqual([
    ['type', true],
    ['slow', true],
    ['throws', false],
    ['hangs', false],
    ['last', true],
  ]);
  expect(logger.errors).toEqual([
    expect.stringMatching(/throws.*Boom/),
    expect.stringMatching(/hangs.*timed out after 50ms/),
  ]);
  expect(hung?.aborted).toBe(true);
});

it('passes messages through the outbound guards', async () => {
  const { hooks, delivered, on, say } = setUp();
  on('leak', 'command:new', ({ messages }) => messages.push('secret'));
  hooks.on('message_sending', ({ content }) => ({ cancel: content === 'secret' }));
  await say('/new');
  expect(delivered).toEqual(['Started a new session.']);
});

it('starts no more handlers once the turn is aborted', async () => {
  const { agent, on, say } = setUp();
  const ran: string[] = [];
  on('first', 'command:new', () => new Promise(() => [ran.push('first'), agent.abort('a')]));
  on('second', 'command:new', () => ran.push('second'));
  expect((await say('/new')).status).toBe('aborted');
  await pause();
  expect(ran).toEqual(['first']);
});

it('makes a new event each time that one object is dispatched', async () => {
  const { hooks, on } = setUp();
  const lengths: number[] = [];
  on('count', 'gateway:startup', ({ messages }) => lengths.push(messages.push('x')));
  const event = {};
  await hooks.dispatch('gateway_start', event);
  await hooks.dispatch('gateway_start', event);
  expect(lengths).toEqual([1, 1]);
});

it('adds bootstrap files to the system prompt, once each', async () => {
  const { model, on, say } = setUp({ systemPrompt: 'Base' });
  for (const name of ['A', 'B']) {
    on(name, 'agent:bootstrap', ({ context }) =>
      (context.bootstrapFiles as object[]).push({ name, content: `Rule ${name}` }),
    );
  }
  await say('hello');
  expect(model.requests[0].systemPrompt).toBe('Base\n\n## A\n\nRule A\n\n## B\n\nRule B');
});

it.each([
  ['session:patch', '"session:patch" has no counterpart'],
  ['command:nwe', 'The nearest is "command:new"'],
  ['session:compact', '"session:compact" does not exist'],
])('refuses %s by name', (key, problem) => {
  expect(() => setUp().on('x', key, () => undefined)).toThrow(problem);
});
