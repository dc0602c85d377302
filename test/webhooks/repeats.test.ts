import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { MappingConfig } from '../../src/gateway/webhooks/config.js';
import { eventually, lastText, SENDER, startGateway, WEBHOOKS } from '../gateway/support.js';
import { bearer, serve } from './support.js';

/** The clock stands still, so that no window ends between two requests. */
function batches(mapping: MappingConfig = {}) {
  const now = vi.spyOn(Date, 'now').mockReturnValue(1_800_000_000_000);
  onTestFinished(() => now.mockRestore());
  return serve({ mappings: [{ forEach: 'orders', messageTemplate: '{{orders[0].text}}', ...mapping }] });
}

const order = (id: number) => ({ id, text: 'One pizza' });

describe('elements whose text is the same', () => {
  it.each([
    ['ids', ['x', { orders: [order(1)] }], ['x', { orders: [order(2)] }]],
    ['surroundings', ['x', { shop: 1, orders: [order(1)] }], ['x', { shop: 2, orders: [order(1)] }]],
    ['queries', ['x?shop=1', { orders: [order(1)] }], ['x?shop=2', { orders: [order(1)] }]],
    [
      'ids, under one key',
      ['x', { idempotencyKey: 'k', orders: [order(1)] }],
      ['x', { idempotencyKey: 'k', orders: [order(2)] }],
    ],
  ] as const)('each run once, if they differ in their %s', async (_what, one, other) => {
    const { post } = await batches();
    const runIds = [];
    for (const [path, body] of [one, other, one, other]) runIds.push((await post(path, body)).body.runId);
    expect(runIds).toEqual(['run-1', 'run-2', 'run-1', 'run-2']);
  });

  it('are told apart in batches that overlap', async () => {
    const { post } = await batches();
    await post('x', { orders: [order(1)] });
    expect((await post('x', { orders: [order(2), order(1)] })).body.runIds).toEqual(['run-2', 'run-1']);
  });

  it('are two mails under a Gmail mapping that shows no id, and one whatever its labels', async () => {
    const { post, jobs } = await batches({ match: { path: 'gmail' } });
    for (const mail of [order(1), order(2), { ...order(1), labels: ['READ'] }]) await post('gmail', { orders: [mail] });
    expect(jobs).toHaveLength(2);
  });
});

it.each<MappingConfig>([
  { messageTemplate: '{{orders[0].text}}' },
  { action: 'wake', textTemplate: '{{orders[0].text}}' },
])('takes a batch with no key as a repeat for five minutes at least, and ten at most: %j', async (mapping) => {
  const now = vi.spyOn(Date, 'now');
  onTestFinished(() => now.mockRestore());
  const webhooks = { ...WEBHOOKS, mappings: [{ forEach: 'orders', ...mapping }] };
  const { json, model } = await startGateway({ webhooks, script: ['One', 'Two', 'Three', 'Four'] });
  const turns = [];
  for (const ms of [-1, 1, 299_998, 600_000]) {
    now.mockReturnValue(1_800_000_000_000 + ms);
    await json('/hooks/x', { orders: [order(1)] }, SENDER);
    await eventually(async () => expect((await json('/api/runs?status=owed')).runs).toEqual([]));
    turns.push(model.requests.length);
  }
  expect(turns).toEqual([1, 1, 1, 2]);
});

it('refuses a batch whose list the mapping misspells, and takes one with no list as empty', async () => {
  const { post } = await batches();
  expect(await post('x', { Orders: [order(1)] })).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining('"Orders"') },
  });
  expect((await post('x', { tags: [] })).status).toBe(204);
});

it('takes a number as an idempotency key', async () => {
  const { post, jobs } = await serve();
  for (const idempotencyKey of [7, 7, 8]) await post('agent', { message: 'Hi', idempotencyKey });
  expect(jobs).toHaveLength(2);
});

it('keeps every value of a field that a form repeats', async () => {
  const { post, texts } = await serve({ mappings: [{ messageTemplate: '{{name}}: {{topping}}' }] });
  await post('x', new URLSearchParams('name=Ada&topping=ham&topping=egg&topping=kale'), bearer);
  expect(texts()).toEqual(['Ada: ["ham","egg","kale"]']);
});

it.each([
  [{ delivr: false }, 500, 0],
  [{ agentId: 'reader' }, 400, 0],
  [{ agentId: 'main', comment: 'harmless' }, 200, 1],
])('answers a transform’s %j with %i', async (answer, status, runs) => {
  const mappings = [{ messageTemplate: 'Hi', transform: { module: 't.js' } }];
  const { post, jobs } = await serve({ mappings }, { loadTransform: async () => () => answer as object });
  expect([(await post('x')).status, jobs.length]).toEqual([status, runs]);
});

describe('a mapping’s wake', () => {
  async function waking(mapping: MappingConfig = {}) {
    const mappings = [{ action: 'wake' as const, textTemplate: 'Order: {{text}}', ...mapping }];
    const t = await startGateway({ webhooks: { ...WEBHOOKS, mappings }, script: ['One', 'Two', 'Three'] });
    return { ...t, post: (id: string) => t.json('/hooks/x', order(1), SENDER, { 'webhook-id': id }) };
  }

  it('runs once for each delivery, with the sender’s words fenced', async () => {
    const { post, model, json } = await waking();
    for (const id of ['a', 'a', 'b']) await post(id);
    await eventually(async () => expect((await json('/api/runs?status=owed')).runs).toEqual([]));
    const fenced = expect.stringMatching(/<<<EXTERNAL_UNTRUSTED[^]*Order: One pizza\n<<<END/);
    expect(model.requests.map(lastText)).toEqual([fenced, fenced]);
  });

  it('waits once for each delivery, though their text is the same', async () => {
    const { post } = await waking({ wakeMode: 'next-heartbeat' });
    const outcomes = [await post('a'), await post('a'), await post('b')].map(({ eventOutcome }) => eventOutcome);
    expect(outcomes).toEqual(['queued', 'coalesced', 'queued']);
  });

  it.each([{ allowUnsafeExternalContent: true }, { textTemplate: 'Order: One pizza' }])(
    'is not fenced with %j',
    async (mapping) => {
      const { post, model } = await waking(mapping);
      await post('a');
      await eventually(() => expect(lastText(model.requests[0]!)).toMatch(/^System: Order: One pizza\n/));
    },
  );
});

it('lets no more text wait for a heartbeat than one prompt can hold', async () => {
  const { call } = await startGateway();
  const statuses = [];
  for (const text of ['a'.repeat(260_000), 'b'.repeat(200_000), 'c'.repeat(100_000), 'd']) {
    statuses.push((await call('/hooks/wake', { text, mode: 'next-heartbeat' }, SENDER)).status);
  }
  expect(statuses).toEqual([413, 200, 429, 200]);
});
