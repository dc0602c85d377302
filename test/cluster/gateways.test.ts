import { createHooks, textOf } from 'turnstream';
import { budget } from 'turnstream/plugins';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { eventually, framesOf, lastText, startGateway } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { newDatabase, programs, scratchServer } from './postgres.js';
import { AWKWARD, backendOn, database, inSession, NEVER } from './support.js';

/** Only `working` takes jobs, so all that is asked of `front` has to cross the database. */
async function pair({ agent, ...setup }: Parameters<typeof startGateway>[0] = {}) {
  const url = await database();
  const [a, b] = [await backendOn(url), await backendOn(url)];
  const front = await startGateway({
    backend: { ...a, inbox: { ...a.inbox, claim: async () => [] } },
    agent: { store: a.store },
  });
  return { front, working: await startGateway({ ...setup, backend: b, agent: { ...agent, store: b.store } }) };
}

it('streams a reply from the other gateway', async () => {
  const text = `${AWKWARD} ${'long '.repeat(5000)}end`;
  const { front } = await pair({ script: [text] });
  const frames = await framesOf(
    await front.call('/api/messages', { sessionKey: AWKWARD, content: AWKWARD, stream: true }),
  );
  expect(frames.flatMap((frame) => (frame.type === 'reply_delta' ? frame.text : [])).join('')).toBe(text);
  expect(frames.at(-1)).toMatchObject({ type: 'done', status: 'replied', content: text });
  expect((await front.agent.history(AWKWARD)).map(textOf)).toEqual([AWKWARD, text]);
});

it("answers the other gateway's approval, once", async () => {
  const hooks = createHooks();
  hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Pay?', description: 'Pays' } }));
  let paid = 0;
  const { front, working } = await pair({
    hooks,
    agent: { tools: { pay: { description: 'Pays', parameters: z.object({}), execute: () => ++paid } } },
    script: [
      [
        { type: 'toolCall', id: 'c1', name: 'pay', arguments: {} },
        { type: 'finish', stopReason: 'toolUse' },
      ],
      'Paid',
    ],
  });
  const answer = front.say('Pay');
  const { id } = await front.approval();
  expect((await front.call(`/api/approvals/${id}`, { decision: 'allow-once' })).status).toBe(200);
  expect((await working.call(`/api/approvals/${id}`, { decision: 'allow-once' })).status).toBe(404);
  expect([(await answer).content, paid]).toEqual(['Paid', 1]);
});

it("stops the other gateway's turn, and holds up no session meanwhile", async () => {
  const asked: string[] = [];
  const { front } = await pair({
    agent: {
      model(request) {
        asked.push(lastText(request));
        if (lastText(request) === 'slow') return NEVER;
        return [
          { type: 'text', text: 'Fine' },
          { type: 'finish', stopReason: 'stop' },
        ];
      },
    },
  });
  const slow = front.say('slow', 'hook:a');
  await eventually(() => expect(asked).toEqual(['slow']));
  const behind = await front.hook(inSession('behind'));
  expect(await front.say('quick', 'bob')).toMatchObject({ content: 'Fine' });
  expect(await front.json(`/api/runs/${behind.runId}`)).toMatchObject({ status: 'queued' });
  expect(await front.say('/stop', 'hook:a')).toMatchObject({ status: 'replied' });
  expect(await slow).toMatchObject({ status: 'aborted' });
  expect(await front.settled(behind.runId)).toMatchObject({ content: 'Fine' });
});

it('fires each heartbeat once between two gateways', async () => {
  const url = await database();
  const offers: { key?: string; runId?: string }[] = [];
  let turns = 0;
  const gateways = [];
  for (const backend of [await backendOn(url), await backendOn(url)]) {
    const add: typeof backend.inbox.add = async (jobs) => {
      const runIds = await backend.inbox.add(jobs);
      offers.push({ key: jobs[0]!.idempotencyKey, runId: runIds[0] });
      return runIds;
    };
    gateways.push(
      await startGateway({
        backend: { ...backend, inbox: { ...backend.inbox, add } },
        heartbeat: { everyMs: 300 },
        drainMs: 60_000,
        agent: { store: backend.store, model: () => (turns++, [{ type: 'finish', stopReason: 'stop' }]) },
      }),
    );
  }
  const beats = () => new Set(offers.map(({ key }) => key)).size;
  await eventually(() => expect(offers.length - beats()).toBeGreaterThanOrEqual(3));
  await Promise.all(gateways.map(({ gateway }) => gateway.stop()));
  expect(new Set(offers.map(({ runId }) => runId)).size).toBe(beats());
  expect(turns).toBeGreaterThan(0);
  expect(turns).toBeLessThanOrEqual(beats());
});

it.skipIf(!programs())('takes up a turn again that the budget blocked because the database was down', async () => {
  const server = await scratchServer();
  onTestFinished(() => server.close());
  const backend = await backendOn((await newDatabase(server.url)).url);
  const hooks = createHooks({ logger: recordingLogger() });
  const read = vi.spyOn(backend.counters, 'get');
  let crashed: Promise<unknown> | undefined;
  hooks.on('before_prompt_build', async () => void (await (crashed ??= server.crash())));
  hooks.use(budget({ perSession: 1000, counters: backend.counters }));
  const { hook, settled } = await startGateway({ backend, hooks, script: ['Back'], agent: { store: backend.store } });
  const { runId } = await hook(inSession('Hello'));
  await eventually(() => expect(read.mock.settledResults[0]?.type).toBe('rejected'));
  await server.start();
  expect(await settled(runId)).toMatchObject({ status: 'replied', content: 'Back' });
});

it("keeps a veto's reason when the first try to record it fails", async () => {
  const backend = await backendOn(await database());
  vi.spyOn(backend.inbox, 'settle').mockRejectedValueOnce(new Error('Connection terminated'));
  const hooks = createHooks();
  hooks.on('before_agent_run', () => ({ outcome: 'block', reason: 'Not today' }));
  const { say } = await startGateway({ backend, hooks, agent: { store: backend.store } });
  expect(await say('Hello')).toMatchObject({ status: 'blocked', reason: 'Not today' });
});
