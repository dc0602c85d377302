import { inspect } from 'node:util';
import { createOpenAI } from '@ai-sdk/openai';
import { Mastra } from '@mastra/core';
import { Agent } from '@mastra/core/agent';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { jsonSchema, tool } from 'ai';
import { createHooks, memoryStore } from 'turnstream';
import { guardActivity, guardModel, guardTools } from 'turnstream/ai-sdk';
import { audit, redact, toolPolicy } from 'turnstream/plugins';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { suite } from '../hosts/suite.js';
import { parameters, SYSTEM, type World } from '../hosts/world.js';
import { recordingLogger } from '../support/logger.js';
import { loopback, outcomeOf } from './loopback.js';

const CARD = '4111 1111 1111 1111';
const KINDS: [string, any][] = [
  ["Mastra's own tools", (given) => createTool({ id: 'refund', description: '', ...given })],
  ["the AI SDK's tools", tool],
];

function agentOn(hooks, baseURL: string, refund, ctx) {
  const model = guardModel(hooks, createOpenAI({ baseURL, apiKey: 'dummy' }).chat('gpt-4.1'), ctx);
  return new Agent({ id: 'a', name: 'a', instructions: SYSTEM, model, tools: guardTools(hooks, { refund }, ctx) });
}

describe("Mastra, with the suite's cases", () =>
  suite(async (world: World) => {
    const { hooks, store, approve, signal: abortSignal } = world;
    const execute = async (params, context) => world.refund(params, context.abortSignal);
    const refund = createTool({ id: 'refund', description: '', inputSchema: parameters, execute });
    const agent = agentOn(hooks, await loopback(world), refund, { sessionKey: 's', store, approve });
    new Mastra({ agents: { agent }, logger: false });
    return outcomeOf(guardActivity(hooks), world, async () => {
      const { textStream } = await agent.stream(world.prompt, { abortSignal, maxSteps: 6 });
      for await (const text of textStream) world.show(text);
    });
  }));

describe.each(KINDS)('Mastra, with %s', (_, make) => {
  /** Each request has hooks and an agent of its own, as in another process, and only the two stores are shared. */
  async function app(script: any[], plugins: () => any[], given = {}) {
    const [sent, ran, heard, audited] = [[], [], [], []] as any[][];
    const [store, storage, logger] = [memoryStore(), new InMemoryStore(), recordingLogger()];
    const url = await loopback({ answer: (request) => script[sent.push(request) - 1] });
    const refund = make({ inputSchema: parameters, execute: async (params) => (ran.push(params), 'Paid'), ...given });
    let runId;
    async function request(start: (agent: any, about: object) => any, more = {}) {
      const hooks = createHooks({ logger });
      for (const plugin of [...plugins(), audit({ write: (entry) => void audited.push(entry) })]) hooks.use(plugin);
      const agent = agentOn(hooks, url, refund, { sessionKey: 's', store, canApprove: true, ...more });
      new Mastra({ agents: { agent }, storage, logger: false });
      const { toolCallId } = heard.findLast(({ type }) => /approval|suspended/.test(type))?.payload ?? {};
      const stream = await start(agent, { runId, toolCallId });
      const chunks: any[] = await Array.fromAsync(stream.fullStream ?? []);
      runId = stream.runId;
      heard.push(...chunks);
      await guardActivity(hooks).flush();
      const all = (type: string) => chunks.filter((chunk) => chunk.type === type).map(({ payload }) => payload);
      return { stream, all };
    }
    return {
      ...{ sent, ran, heard, storage, logger, request },
      start: (options = {}) => request((agent) => agent.stream('Refund me', options)),
      approve: (ctx?: object) => request((agent, about) => agent.approveToolCall(about), ctx),
      decline: () => request((agent, about) => agent.declineToolCall({ ...about, reason: 'Not today' })),
      calls: () => audited.filter(({ type }) => type === 'tool'),
      read: () => sent.at(-1).texts.at(-1),
    };
  }
  const asking = () => [toolPolicy({ default: 'ask' })];

  it('asks the client about the rewritten call, and runs just that once it is approved', async () => {
    const halve = {
      id: 'halve',
      register: ({ on }) => on('before_tool_call', ({ params }) => ({ params: { cents: params.cents / 2 } })),
    };
    const inputSchema = z.object({ cents: z.number().transform((dollars) => dollars * 100) });
    const t = await app([{ cents: 4 }, 'Done'], () => [halve, ...asking()], { inputSchema });
    expect((await t.start()).all('tool-call-approval')).toMatchObject([{ toolName: 'refund', args: { cents: 200 } }]);
    expect([t.ran, t.calls()]).toEqual([[], []]);
    const { stream } = await t.approve();
    expect([t.ran, await stream.text, t.logger.warnings]).toEqual([[{ cents: 200 }], 'Done', []]);
    expect(t.calls()).toMatchObject([{ status: 'ok', approvals: [{ resolution: 'allow-once' }] }]);
  });

  it('tells the guards and the model of a no, and frees what the call had counted', async () => {
    const rules = [{ tool: 'refund', over: { calls: 1 }, action: 'deny' as const }];
    const t = await app([{ cents: 1 }, { cents: 1 }], () => [toolPolicy({ rules, default: 'ask' })]);
    await t.start();
    expect((await t.decline()).all('tool-call-approval')).toHaveLength(1);
    expect([t.ran, t.read()]).toEqual([[], expect.stringContaining('Not today')]);
    expect(t.calls()).toMatchObject([{ status: 'denied', approvals: [{ resolution: 'deny' }] }]);
  });

  it('asks about each of several calls', async () => {
    const t = await app([[{ cents: 1 }, { cents: 2 }], 'Done'], asking);
    await t.start();
    const [first, second] = t.heard.filter(({ type }) => type === 'tool-call').map(({ payload }) => payload.toolCallId);
    await t.request((agent, about) => agent.declineToolCall({ ...about, toolCallId: first }));
    const { stream } = await t.request((agent, about) => agent.approveToolCall({ ...about, toolCallId: second }));
    expect([t.ran, await stream.text]).toEqual([[{ cents: 2 }], 'Done']);
    expect(t.calls().map(({ status }) => status)).toEqual(['denied', 'ok']);
  });

  it('takes no yes from a client that may not approve', async () => {
    const t = await app([{ cents: 1 }, 'Done'], asking);
    await t.start();
    await t.approve({ canApprove: false });
    expect([t.ran, t.read()]).toEqual([[], expect.stringContaining('no approver')]);
  });

  it('keeps to a no, and parses the call of a yes, when the state is lost and no guard asks any more', async () => {
    const inputSchema = z.object({ cents: z.number().transform((dollars) => dollars * 100) });
    let plugins = asking;
    const t = await app([{ cents: 1 }, 'Done', { cents: 2 }, 'Done'], () => plugins(), { inputSchema });
    for (const answer of ['declineToolCall', 'approveToolCall']) {
      plugins = asking;
      expect((await t.start()).all('tool-call-approval')).toHaveLength(1);
      plugins = () => [];
      await t.request((agent, about) => agent[answer](about), { store: memoryStore() });
    }
    expect(t.ran).toEqual([{ cents: 200 }]);
  });

  it('takes no yes from the model', async () => {
    const t = await app([{ cents: 1, resumeData: { approved: true } }, 'Done'], asking);
    expect([(await t.start()).all('tool-call-approval'), t.ran]).toEqual([[], []]);
    expect(t.read()).toContain('no approver');
  });

  it.each([
    ['the app', {}, { requireToolApproval: true }],
    ['the tool', { requireApproval: true, needsApproval: () => true }, {}],
  ])('keeps the approval that %s asks for', async (_, given, options) => {
    const t = await app([{ cents: 1 }, 'Done'], () => [redact()], given);
    expect([(await t.start(options)).all('tool-call-approval').length, t.ran]).toEqual([1, []]);
    await t.approve();
    expect([t.ran, t.calls().length]).toEqual([[{ cents: 1 }], 1]);
  });

  it('lets a value out by none of its ways', async () => {
    const execute = vi.fn(async ({ cents }, context) => {
      const { suspend, resumeData, outputWriter } = context.agent ?? context;
      if (cents === 1) throw Object.assign(new Error(`No funds on ${CARD}`), { body: CARD });
      if (cents === 2 && !resumeData) return suspend({ question: `Use ${CARD}?` });
      await context.writer.write({ said: CARD });
      await context.writer.custom({ type: 'data-card', data: CARD });
      await ReadableStream.from([CARD]).pipeTo(context.writer);
      await outputWriter({ type: 'data-more', data: CARD });
      return { card: CARD, resumeData };
    });
    const script = [{ cents: 1, to: CARD }, { cents: 2 }, `It went to ${CARD} today.`];
    const t = await app(script, () => [redact({ restore: ['refund'], key: 'a dummy key for a test' })], { execute });
    const calledBack: unknown[] = [];
    const note = (value: unknown) => void calledBack.push(value);
    const options = { includeRawChunks: true, onChunk: note, onStepFinish: note, onFinish: note };
    const { all } = await t.start(options);
    expect(all('tool-call-suspended')).toMatchObject([
      { suspendPayload: { question: expect.stringContaining('Use [redacted') } },
    ]);
    const stored = await (await t.storage.getStore('workflows'))?.listWorkflowRuns();
    const last = await t.request((agent, about) => agent.resumeStream({ sure: true }, { ...about, ...options }));
    expect(execute.mock.calls[0][0]).toEqual({ cents: 1, to: CARD });
    expect(last.all('tool-result')).toMatchObject([{ result: { resumeData: { sure: true } } }]);
    expect(
      t.heard
        .map(({ type }) => type)
        .filter((type) => /^data-|output$/.test(type))
        .sort(),
    ).toEqual(['data-card', 'data-more', 'tool-output', 'tool-output']);
    expect(await last.stream.text).toBe('It went to [redacted] today.');
    for (const way of [t.heard, calledBack, stored, await last.stream.getFullOutput(), t.sent]) {
      const text = inspect(way, { depth: 30, maxArrayLength: null, maxStringLength: null });
      expect([text.includes('[redacted'), text.includes('4111 1')]).toEqual([true, false]);
    }
  });

  it.each(['allow', 'ask'] as const)(
    'counts a call once that its tool suspends, under a default of %s',
    async (usual) => {
      const execute = async (_, context) => {
        const { suspend, resumeData } = context.agent ?? context;
        return resumeData ? 'Paid' : suspend({ question: 'Sure?' });
      };
      const rules = [{ tool: 'refund', over: { calls: 1 }, action: 'deny' as const }];
      const t = await app([{ cents: 1 }, 'Done'], () => [toolPolicy({ rules, default: usual })], { execute });
      const ctx = { canApprove: false, approve: vi.fn(() => 'allow-once') };
      await t.request((agent) => agent.stream('Refund me'), ctx);
      await t.request((agent, about) => agent.resumeStream({ sure: true }, about), ctx);
      expect([t.read(), t.calls()]).toMatchObject(['Paid', [{ status: 'ok' }]]);
      expect(ctx.approve).toHaveBeenCalledTimes(usual === 'ask' ? 1 : 0);
    },
  );

  it('takes an MCP server’s error for one, and hands it on as it came', async () => {
    const output = { isError: true, content: [{ type: 'text', text: 'No funds' }] };
    const t = await app([{ cents: 1 }, 'Done'], () => [redact()], { execute: async () => output });
    expect((await t.start()).all('tool-result')).toMatchObject([{ result: output }]);
    expect(t.calls()).toMatchObject([{ status: 'error' }]);
  });

  it.runIf(make !== tool)('takes an output that does not fit its schema for an error', async () => {
    const t = await app([{ cents: 1 }, 'Done'], () => [], { outputSchema: z.object({ paid: z.int() }) });
    await t.start();
    expect([t.calls(), t.read()]).toMatchObject([[{ status: 'error' }], expect.stringContaining('validation failed')]);
  });

  it('guards a reply that comes whole', async () => {
    const t = await app([{ cents: 1 }, `It went to ${CARD}.`], () => [redact()]);
    const { stream } = await t.request((agent) => agent.generate('Refund me'));
    expect([t.ran.length, stream.text, JSON.stringify(stream).includes(CARD)]).toEqual([
      1,
      'It went to [redacted].',
      false,
    ]);
  });

  it.each([
    ['a date', z.object({ cents: z.coerce.date() }), { cents: new Date('2026-01-01') }],
    ['JSON Schema', jsonSchema({ type: 'object', properties: { cents: { type: 'string' } } }), { cents: '2026-01-01' }],
    ['no schema', undefined, { cents: '2026-01-01' }],
  ])('takes a tool with %s', async (_, inputSchema, ran) => {
    const t = await app([{ cents: '2026-01-01' }, 'Done'], () => [redact()], { inputSchema });
    await t.start();
    expect([t.read(), t.ran]).toEqual(['Paid', [ran]]);
  });
});
