import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { NEVER, of, throwError } from 'rxjs';
import type { Chunk, Model } from 'turnstream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { CALL, guardedRefund, startChat } from '../channels/support.js';
import { job } from '../support/inbox-suite.js';
import { scratch } from '../support/process.js';
import { eventually, framesOf, receiver, startGateway, tempBackend } from './support.js';

const says = (text: string, stopReason: 'stop' | 'length' = 'stop') =>
  of<Chunk[]>({ type: 'text', text }, { type: 'finish', stopReason });
const answers: Model = () => says('Done');

it('keeps a webhook’s message when the model answers 404, and runs it on a retry', async () => {
  const notFound = () => throwError(() => Object.assign(new Error('No such model'), { statusCode: 404 }));
  const t = await startGateway({ script: [notFound, 'Done'] });
  const { runId } = await t.hook({ message: 'Order 7' });
  expect(await t.settled(runId)).toMatchObject({ status: 'failed', retryable: true });
  await t.json(`/api/runs/${runId}/retry`, {});
  expect(await t.settled(runId)).toMatchObject({ status: 'replied' });
  expect(JSON.stringify(t.model.requests[1])).toContain('Order 7');
});

it('keeps a message that is past a limit, tells its sender, and runs it once the limit is raised', async () => {
  const backend = await tempBackend();
  const strict = await startChat({ backend, agent: { limits: { messageChars: 5 } } });
  await strict.chat.say('Far too long');
  await strict.shows('Something went wrong, and this message was not answered.');
  const [run] = (await strict.json('/api/runs')).runs;
  expect(run).toMatchObject({ status: 'failed', code: 'too_large', retryable: true });
  await strict.gateway.stop();
  const lenient = await startChat({ backend, script: ['Read it'] });
  await lenient.json('/api/runs/retry', {});
  await lenient.shows('Read it');
});

it('takes the answer to a deferred approval while the inbox is full', async () => {
  const { refunds, ...setup } = guardedRefund({ deferred: true });
  const backend = await tempBackend({ maxJobs: 1 });
  const t = await startGateway({ ...setup, backend, script: [CALL, 'Asked', () => NEVER, 'Paid'] });
  await t.say('Refund it');
  await t.hook({ message: 'This one fills the inbox' });
  await eventually(() => expect(t.model.requests).toHaveLength(3));
  expect((await t.call('/api/messages', { sessionKey: 'bob', content: 'Hi' })).status).toBe(429);
  const { runId } = await t.json(`/api/approvals/${(await t.approval()).id}`, { decision: 'allow-once' });
  expect(await t.settled(runId)).toMatchObject({ status: 'replied', content: 'Paid' });
  expect(refunds).toHaveLength(1);
});

describe('a reply that stops on length', () => {
  const agent = { model: () => says('Half a sen', 'length') };
  const noted = expect.stringMatching(/^Half a sen\n.*cut short/);

  it('says so in each of the API’s answers', async () => {
    const t = await startGateway({ agent });
    const cut = { status: 'replied', stopReason: 'length' };
    const answer = await t.say('Hi');
    expect(answer).toMatchObject({ ...cut, content: 'Half a sen' });
    expect(await t.settled(answer.runId)).toMatchObject(cut);
    const stream = await t.call('/api/messages', { sessionKey: 'ada', content: 'Hi', stream: true });
    expect((await framesOf(stream)).at(-1)).toMatchObject(cut);
    expect((await t.hook({ message: 'Hi', waitForCompletion: true })).completion).toMatchObject(cut);
  });

  it.each([
    ['json', { content: 'Half a sen', stopReason: 'length' }],
    ['slack', { text: noted }],
    ['discord', { content: noted }],
  ] as const)('says so to a %s channel', async (type, body) => {
    const { baseUrl: url, requests } = await receiver();
    const t = await startGateway({ agent, channels: { out: { type, url } } });
    await t.settled((await t.hook({ message: 'Hi', channel: 'out' })).runId);
    expect(requests).toMatchObject([{ body }]);
  });

  it('says so in a chat', async () => {
    const { chat, shows } = await startChat({ agent });
    await chat.say('Hi');
    await shows(noted);
  });
});

describe('a job that an earlier release stored', () => {
  it.each([
    ['inbox-v1.sqlite', ['run-2', 'run-3']],
    ['inbox-v2.sqlite', ['failed', 'waits', 'behind']],
  ])('runs, from %s', async (sample, runIds) => {
    const file = join(scratch(), 'inbox.sqlite');
    copyFileSync(new URL(`../samples/${sample}`, import.meta.url), file);
    const backend = await openSqlite(file);
    onTestFinished(() => backend.close());
    await backend.inbox.retry('failed');
    const t = await startGateway({ backend, agent: { model: answers } });
    for (const runId of runIds) expect(await t.settled(runId)).toMatchObject({ status: 'replied' });
  });

  it('runs, with a session key that no route takes', async () => {
    const t = await startGateway({ agent: { model: answers } });
    const [runId] = await t.backend.inbox.add([job('k'.repeat(5000), 'Hi', { isolated: true })]);
    expect(await t.settled(runId!)).toMatchObject({ status: 'replied' });
  });
});
