import { Command, interrupt } from '@langchain/langgraph';
import { createAgent, humanInTheLoopMiddleware } from 'langchain';
import { createHooks, memoryStore } from 'turnstream';
import { guardMiddleware } from 'turnstream/langchain';
import { redact, toolPolicy } from 'turnstream/plugins';
import { expect, it, onTestFinished, vi } from 'vitest';
import { fileURLToPath } from 'node:url';
import { query, scratchServer } from '../cluster/postgres.js';
import { recordingLogger } from '../support/logger.js';
import { openAiMock } from '../support/openai-mock.js';
import { built, scratch, startNode } from '../support/process.js';
import { CARD, refunds, rig, THREAD } from './langchain-rig.js';

const asking = () => toolPolicy({ default: 'ask' });
const resume = (resume: unknown) => new Command({ resume });

/** The same agent and checkpoints, behind hooks that know nothing of the first. */
function elsewhere(t, plugins: any[], ctx = {}) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const agent: any = createAgent({ ...t.options, middleware: [guardMiddleware(hooks, ctx)] });
  return { logger, invoke: (input) => agent.invoke(input, THREAD) };
}

it('asks by an interrupt that has no raw text, and runs the rewritten call once', async () => {
  const t = await rig([refunds({ cents: 500, to: CARD }), 'Done'], [redact()]);
  const onResolution = vi.fn();
  t.hooks.on('before_tool_call', ({ params }) => ({
    params: { ...params, cents: 100 },
    requireApproval: { title: `Pay ${CARD}?`, onResolution },
  }));
  const { __interrupt__: asked } = await t.invoke();
  expect(asked).toMatchObject([
    {
      value: {
        type: 'turnstream.approval',
        toolName: 'refund',
        params: { cents: 100 },
        requests: [{ title: expect.stringMatching(/^Pay .*\?$/) }],
      },
    },
  ]);
  expect([t.ran, t.outcomes.length, await t.stored()]).toEqual([[], 1, expect.not.stringContaining('4111 1111')]);
  expect((await t.invoke(resume({ decision: 'allow-once', by: 'kim' }))).messages.at(-1).text).toBe('Done');
  expect([t.ran, onResolution.mock.calls, t.outcomes.length]).toEqual([
    [{ cents: 100, to: CARD }],
    [['allow-once']],
    2,
  ]);
});

it('tells the model of a no, with its note', async () => {
  const t = await rig([refunds(1), 'Sorry'], [asking()]);
  await t.invoke();
  await t.invoke(resume({ decision: 'deny', note: 'Too late' }));
  expect([t.ran, t.read()]).toEqual([[], expect.stringContaining('Too late')]);
});

it('refuses an answer that is no decision, and still takes the next', async () => {
  const t = await rig([refunds(1), 'Done'], [asking()]);
  await t.invoke();
  await expect(t.invoke(resume('yes'))).rejects.toThrow('allow-once');
  expect(t.ran).toEqual([]);
  await t.invoke(resume('allow-once'));
  expect(t.ran).toEqual([{ cents: 1 }]);
});

it('takes an answer for each of the calls that wait, one at a time, and counts each once', async () => {
  const rules = [
    { tool: 'refund', over: { sum: 'cents', max: 6_000 }, action: 'deny' },
    { tool: 'refund', args: { cents: /^[23]/ }, action: 'ask' },
  ] as any;
  const t = await rig([refunds(1_000, 2_000, 3_000), refunds(1_001), refunds(1_000), 'Done'], [toolPolicy({ rules })]);
  const [two, three] = (await t.invoke()).__interrupt__.toSorted((a, b) => a.value.params.cents - b.value.params.cents);
  expect((await t.invoke(resume({ [two.id]: 'allow-once' }))).__interrupt__).toMatchObject([{ id: three.id }]);
  await t.invoke(resume({ [three.id]: 'deny' }));
  expect([t.ran.map(({ cents }) => cents), t.outcomes.length]).toEqual([[1_000, 2_000, 1_001, 1_000], 3]);
});

it('does not take an earlier yes for the answer to a new question', async () => {
  const t = await rig([refunds(1), 'Sorry'], [asking()]);
  await t.invoke();
  t.hooks.on('before_tool_call', () => ({ requireApproval: { title: 'So late?' } }), { pluginId: 'late' });
  const [{ value }] = (await t.invoke(resume('allow-once'))).__interrupt__;
  expect(value.requests.at(-1).title).toBe('So late?');
  await t.invoke(resume('deny'));
  expect([t.ran, t.mock.requests.length]).toEqual([[], 2]);
});

it('lets an approved tool have an interrupt of its own', async () => {
  const t = await rig([refunds(1), 'Done'], [asking()], { run: () => `Paid to ${interrupt('Which card?')}` });
  await t.invoke();
  expect((await t.invoke(resume('allow-once'))).__interrupt__).toMatchObject([{ value: 'Which card?' }]);
  await t.invoke(resume('the blue one'));
  expect(t.read()).toBe('Paid to the blue one');
});

it('judges a call as a person edited it in LangChain’s own review', async () => {
  const before = [humanInTheLoopMiddleware({ interruptOn: { refund: true } })];
  const t = await rig([refunds(1), 'Sorry'], [], { before });
  t.hooks.on('before_tool_call', ({ params }) => ({ block: params.cents === 900, blockReason: 'Too much.' }));
  await t.invoke();
  await t.invoke(resume({ decisions: [{ type: 'edit', editedAction: { name: 'refund', args: { cents: 900 } } }] }));
  expect([t.ran, t.read()]).toEqual([[], expect.stringContaining('Too much.')]);
});

it('without the store, asks again after a yes, and keeps to a no even where no guard asks', async () => {
  const t = await rig([refunds(1), 'Sorry'], [asking()]);
  await t.invoke();
  const other = elsewhere(t, [asking()]);
  expect((await other.invoke(resume('allow-once'))).__interrupt__).toHaveLength(1);
  expect(other.logger.warnings).toEqual([expect.stringContaining('ctx.store')]);
  await elsewhere(t, []).invoke(resume('deny'));
  expect([t.ran, t.mock.requests.length]).toEqual([[], 2]);
});

it('lets the guards that get the answer veto the call', async () => {
  const store = memoryStore();
  const t = await rig([refunds(1), 'Sorry'], [asking()], { ctx: { store } });
  await t.invoke();
  await elsewhere(t, [toolPolicy({ default: 'deny' })], { store }).invoke(resume('allow-once'));
  expect([t.ran, t.mock.requests.length]).toEqual([[], 2]);
});

it.each([
  ['checkpointer', { checkpointer: undefined }],
  ['share one task', { version: 'v1' }],
])('denies where it cannot ask, and says why: %s', async (why, options) => {
  const t = await rig([refunds(1, 2), 'Sorry'], [asking()], options);
  await t.invoke();
  expect([t.ran, t.logger.warnings]).toEqual([[], [expect.stringContaining(why)]]);
});

it('is answered in another process, from checkpoints in PostgreSQL that have no raw text', async () => {
  const database = await scratchServer();
  onTestFinished(() => database.close());
  const mock = await openAiMock(({ messages }) =>
    messages.length > 1 ? 'Done' : refunds({ cents: 500, to: messages[0].content.replace('Refund ', '') }),
  );
  const [script, offline] = ['langchain-process.js', 'offline.js'].map((name) =>
    fileURLToPath(new URL(name, import.meta.url)),
  );
  const cwd = scratch();
  const start = (...more: string[]) =>
    startNode(['--import', offline, script, built('index'), mock.baseUrl, database.url, ...more], { cwd }).ended;
  expect(await start()).toEqual({ code: 0, stdout: 'Run refund?\n', stderr: '' });
  expect(await start('allow-once')).toEqual({ code: 0, stdout: 'Paid 500 to ada@example.com\nDone\n', stderr: '' });

  const rows = await query<{ text: string }>(
    database.url,
    `SELECT checkpoint::text || metadata::text AS text FROM checkpoints
     UNION ALL SELECT encode(blob, 'escape') FROM checkpoint_blobs
     UNION ALL SELECT encode(blob, 'escape') FROM checkpoint_writes`,
  );
  const stored = rows.map(({ text }) => text).join('\n');
  expect(stored).toMatch(/Refund \[redacted email \w+\]/);
  expect(stored).toMatch(/Paid \[redacted email \w+\]/);
  expect(stored).not.toContain('example.com');
}, 60_000);
