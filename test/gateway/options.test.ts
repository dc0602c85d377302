import { createAgent, createHooks } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import type { GatewayOptions } from '../../src/gateway/options.js';
import { demoModel } from 'turnstream/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { ownChannel, RULES, slowAnswer, startChat } from '../channels/support.js';
import { eventually, lastingStore, SENDER, startGateway, tempBackend, WEBHOOKS } from './support.js';

async function gatewayWith(options: object = {}) {
  const gateway = await createGateway({ backend: await tempBackend(), ...options });
  onTestFinished(() => gateway.stop());
  return gateway;
}

const mapped = (mapping: object) => ({ webhooks: { ...WEBHOOKS, mappings: [{ messageTemplate: 'Hi', ...mapping }] } });
const LONG_KEY = 'k'.repeat(1025);

describe('an option that is misspelt or cannot work', () => {
  it.each([
    [{ keepfailed: true }, /keepfailed: .*Did you mean "keepFailed"/],
    [{ webhooks: { enable: true } }, /Did you mean "enabled"/],
    [mapped({ signatur: {} }), /Did you mean "signature"/],
    [mapped({ forEach: 'data.orders' }), /top-level array/],
    [mapped({ agentId: 'reader' }), /no agent "reader". Use one of: main/],
    [mapped({ sessionKey: LONG_KEY }), /longer than 1024/],
    [{ heartbeat: { sessionKey: LONG_KEY } }, /at most 1024/],
    [{ heartbeat: { every: 1000 } }, /Did you mean "everyMs"/],
    [{ retention: { idlems: 1 } }, /Did you mean "idleMs"/],
    [{ channels: { a: { channel: ownChannel().channel, owner: ['ada'] } } }, /Did you mean "owners"/],
    [{ channels: { a: { channel: ownChannel({ maxChars: undefined }).channel } } }, /maxChars/],
    [{ channels: { a: { channel: null } } }, /must be a Channel/],
    [{ logger: { warn: () => undefined } }, /logger.error: Give a function/],
    [{ backend: undefined }, /backend: It is missing/],
  ])('is refused by createGateway (%#)', async (options, error) => {
    await expect(gatewayWith(options)).rejects.toThrow(error);
  });

  it('is refused by start, a reload and openSqlite', async () => {
    const gateway = await gatewayWith();
    const hooks = createHooks();
    const agent = createAgent({ hooks, model: demoModel, store: lastingStore() });
    await expect(gateway.start({ agent, hooks, mount: [] } as never)).rejects.toThrow('Did you mean "mounts"');
    await expect(gateway.prepareReload({ channel: {} } as never)).rejects.toThrow('Did you mean "channels"');
    await expect(openSqlite('unused', { maxjobs: 1 } as never)).rejects.toThrow('Did you mean "maxJobs"');
  });
});

it('names the method that an inbox lacks', async () => {
  const backend = await tempBackend();
  const inbox = { ...backend.inbox, postpone: undefined };
  await expect(gatewayWith({ backend: { ...backend, inbox } })).rejects.toThrow('inbox.postpone: Give a function');
});

it('does not start with a store that a restart would empty', async () => {
  const gateway = await gatewayWith();
  const hooks = createHooks();
  const started: unknown[] = [];
  hooks.on('gateway_start', (event) => void started.push(event));
  const agent = createAgent({ hooks, model: demoModel });
  await expect(gateway.start({ agent, hooks })).rejects.toThrow(/run its tools again.*jsonlStore/);
  expect(started).toEqual([]);
});

it('stores no job for a session key that is too long', async () => {
  const t = await startGateway();
  const message = await t.call('/api/messages', { sessionKey: 'k'.repeat(1_000_000), content: 'Hi' });
  const hook = await t.call('/hooks/agent', { sessionKey: `hook:${LONG_KEY}`, message: 'Hi' }, SENDER);
  expect([message.status, hook.status]).toEqual([400, 400]);
  expect(await message.text()).toContain('at most 1024');
  expect(await t.backend.inbox.backlog()).toMatchObject({ queued: 0, running: 0 });
  expect(await t.json('/api/runs')).toEqual({ runs: [] });
});

describe.each([
  ['throws', (): never => expect.fail('Broken')],
  ['rejects', (): never => Promise.reject(new Error('Broken')) as never],
])('a callback that %s', (_how, broken) => {
  it('stops no job, if it is the logger', async () => {
    const logger: GatewayOptions['logger'] = { info: broken, warn: broken, error: broken };
    const t = await startChat({ logger, script: [() => expect.fail('No answer'), 'Hi'], retryForMs: 0 });
    expect(await t.settled((await t.hook({ message: 'one' })).runId)).toMatchObject({ status: 'failed' });
    await t.chat.say('two');
    await eventually(() => expect(t.chat.texts()).toContain('Hi'));
  });

  it.each(['sizeOf', 'pauseMs'])('stops no reply, if it is a channel’s %s', async (method) => {
    const answer = slowAnswer();
    const t = await startChat({ script: [answer.step] }, RULES, ownChannel({ [method]: broken }));
    await t.chat.say('hello');
    answer.write('One. ');
    await eventually(() => expect(t.chat.posted).toHaveLength(1));
    answer.write('Two.');
    answer.end();
    await t.shows('One. Two.');
    expect(t.logger.warnings).toEqual([expect.stringContaining(`${method} failed on the channel own`)]);
  });
});
