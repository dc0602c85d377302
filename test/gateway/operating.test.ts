import { join } from 'node:path';
import { createAgent, createHooks, memoryStore } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import { demoModel } from 'turnstream/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { operatorSuite } from '../support/operator-suite.js';
import { bytesIn } from '../support/process.js';
import { lastingStore, OPERATOR, startGateway, tempBackend } from './support.js';

operatorSuite('SQLite', (dir) => ({ open: () => openSqlite(join(dir, 'inbox.sqlite')), dump: () => bytesIn(dir) }));

const refusal = async (response: Response) => `${response.status} ${((await response.json()) as any).error}`;

it.each([
  ['/api/runs?status=all', undefined, /^400 status/],
  ['/api/runs?limit=1001', undefined, /^400 limit/],
  ['/api/sessions?after=nonsense', undefined, /^400 after/],
  ['/api/sessions?prefix=', undefined, /^400 prefix.*empty/],
  ['/api/approvals?prefix=', undefined, /^400 prefix.*empty/],
  ['/api/approvals?prefx=ada:', undefined, /^400 .*prefix/],
  ['/api/runs/retry', { sessionKey: 'ada' }, /^400 .*sessionKey/],
  ['/api/sessions/forget', {}, /^400 sessionKey/],
  ['/api/sessions/forget', undefined, /^405 use POST/],
])('refuses %s with %j', async (path, body, why) => {
  const t = await startGateway();
  expect(await refusal(await t.call(path, body))).toMatch(why);
});

it('names the method that a store of your own lacks, and lists no approvals for it', async () => {
  const { open, read } = memoryStore();
  const t = await startGateway({ script: ['Hi'], agent: { store: { open, read } } });
  const { runId } = await t.say('Hello');
  expect(await t.json('/api/approvals')).toEqual({ approvals: [] });
  expect((await t.call('/api/approvals/1', { decision: 'deny' })).status).toBe(404);
  expect(await refusal(await t.call('/api/sessions'))).toMatch(/^409 .*store that has list/);
  expect(await refusal(await t.call('/api/sessions/forget', { sessionKey: 'ada' }))).toMatch(/^409 .*has list/);
  expect(await t.settled(runId)).toMatchObject({ status: 'replied' });
  expect(t.logger.errors).toEqual([]);
});

async function around(methods: object) {
  const gateway = await createGateway({ backend: await tempBackend(), token: OPERATOR });
  const hooks = createHooks();
  await gateway.start({
    agent: createAgent({ hooks, model: demoModel, store: { ...lastingStore(), ...methods } }),
    hooks,
  });
  return gateway;
}

it('expires approvals each minute, until it stops', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const deferred = vi.fn(() => []);
  const gateway = await around({ deferred });
  await vi.advanceTimersByTimeAsync(150_000);
  expect(deferred).toHaveBeenCalledTimes(3);
  await gateway.stop();
  await vi.advanceTimersByTimeAsync(150_000);
  expect(deferred).toHaveBeenCalledTimes(3);
});
