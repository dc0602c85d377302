// Mastra's Memory, subagents and workflows.
import { inspect } from 'node:util';
import { Mastra } from '@mastra/core';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Memory } from '@mastra/memory';
import { memoryStore } from 'turnstream';
import { guardActivity } from 'turnstream/ai-sdk';
import { audit, provenance, redact, toolPolicy } from 'turnstream/plugins';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { addressIn, call, CARD, RAW, rig, THREAD } from './mastra-rig.js';

describe('with Memory', () => {
  it('stores no value, and a later turn gives a tool the address, in a session that is still clean', async () => {
    const pay = (body) => call('refund', { cents: 1, to: addressIn(body) });
    const clean = provenance({ tools: { refund: { check: ['to'] } }, action: 'deny' });
    const t = await rig([`Noted ${CARD}`, pay, 'Done'], [redact(), clean]);
    const memory = new Memory({ storage: t.storage });
    for (const text of [`I am kim@acme.test, with ${CARD}`, 'Pay me'])
      await (await t.agent('a', { memory }).stream(text, THREAD)).consumeStream();
    const stored = await t.stored();
    expect(stored).toMatch(/I am \[redacted email.*Noted \[redacted.*Paid to \[redacted/);
    expect(stored).not.toMatch(RAW);
    expect([t.ran, t.outcomes.length, t.logger.warnings]).toEqual([[{ cents: 1, to: 'kim@acme.test' }], 2, []]);
  });

  it('resumes an approved call in a thread that has a history', async () => {
    const t = await rig(['Hello', call('refund', { cents: 1 }), 'Done'], [redact(), toolPolicy({ default: 'ask' })], {
      canApprove: true,
    });
    const agent = t.agent('a', { memory: new Memory({ storage: t.storage }) });
    new Mastra({ agents: { agent }, storage: t.storage, logger: false });
    await agent.generate('Hi', THREAD);
    const first = await agent.stream(`Refund ${CARD}`, THREAD);
    await first.consumeStream();
    expect(await t.stored()).toMatch(/Refund \[redacted card.*suspended/);
    expect([t.ran, RAW.test(await t.stored())]).toEqual([[], false]);
    const second = await agent.approveToolCall({ runId: first.runId, ...THREAD });
    expect([await second.text, t.ran, t.outcomes.length]).toEqual(['Done', [{ cents: 1 }], 3]);
  });

  it.each([
    ['a text', () => `My card is ${CARD}`],
    ['parts', () => [{ role: 'user', content: [{ type: 'text', text: `My card is ${CARD}` }] }]],
    ['a page’s message', () => [{ id: 'm', role: 'user', parts: [{ type: 'text', text: `My card is ${CARD}` }] }]],
  ])('stores the user’s message masked, given as %s, and shows the gate what was typed', async (_, input: any) => {
    const leaks = async (more) => {
      const t = await rig(['Noted'], [redact()]);
      t.watchGate();
      await t.agent('a', { memory: new Memory({ storage: t.storage }), ...more }).generate(input(), THREAD);
      expect(t.gate).toEqual([[`My card is ${CARD}`, true]]);
      return [RAW.test(await t.stored()), t.logger.warnings];
    };
    expect(await leaks({})).toEqual([false, []]);
    expect(await leaks({ inputProcessors: [] })).toEqual([true, [expect.stringContaining('guardProcessor')]]);
  });

  it('stores a text file masked, wherever it keeps a copy', async () => {
    const t = await rig([], [redact()]);
    t.hooks.on('before_agent_run', () => ({ outcome: 'block', reason: 'Enough', message: 'No' }));
    const content = [
      { type: 'text', text: 'Read it' },
      { type: 'file', mediaType: 'text/csv', filename: 'kim@acme.test.csv', data: btoa(`a,${CARD}`) },
    ];
    await t.agent('a', { memory: new Memory({ storage: t.storage }) }).generate([{ role: 'user', content }], THREAD);
    const stored = await t.stored();
    const files = Array.from(stored.matchAll(/YSx?[\w+/=]{16,}/g), ([data]) => atob(data));
    expect(files).toEqual(Array(2).fill(expect.stringMatching(/^a,\[redacted card \w+\]$/)));
    expect(stored).not.toMatch(RAW);
  });

  describe('its working memory', () => {
    async function remembered(plugins, more = {}) {
      const note = (body) => call('updateWorkingMemory', { memory: `${addressIn(body)} pays with ${CARD}` });
      const t = await rig([note, 'Noted'], [redact(), ...plugins]);
      const memory = new Memory({ storage: t.storage, options: { workingMemory: { enabled: true } } });
      const agent = t.agent('a', { memory, ...more });
      new Mastra({ agents: { agent }, logger: false });
      await agent.generate('I am kim@acme.test', THREAD);
      return memory.getWorkingMemory({ threadId: 't', resourceId: 'kim' });
    }

    it('keeps placeholders', async () => {
      expect(await remembered([])).toMatch(/^\[redacted email \w+\] pays with \[redacted card \w+\]$/);
    });

    it('is not written after a veto', async () => {
      expect(await remembered([toolPolicy({ rules: [{ tool: 'updateWorkingMemory', action: 'deny' }] })])).toBeNull();
    });

    it('is refused without the processor', async () => {
      await expect(remembered([], { inputProcessors: [] })).rejects.toThrow('guardProcessor');
    });
  });
});

describe('a toolset', () => {
  it('is judged parsed, is given real values, and has its output and its progress screened', async () => {
    const pay = (body) => call('pay', { cents: '5', to: addressIn(body) });
    const t = await rig([pay, 'Done'], [redact()]);
    const judged: unknown[] = [];
    t.hooks.on('after_tool_call', ({ params }) => void judged.push(params.cents));
    const tool = createTool({
      id: 'pay',
      description: '',
      inputSchema: z.object({ cents: z.coerce.number(), to: z.string() }),
      execute: async (params, { writer }) => (t.ran.push(params), await writer!.write(CARD), `Paid to ${CARD}`),
    });
    const { fullStream } = await t.agent('a').stream('I am kim@acme.test', { toolsets: { shop: { pay: tool } } });
    const heard = await Array.fromAsync(fullStream);
    expect([t.ran, judged, t.read()]).toEqual([
      [{ cents: 5, to: 'kim@acme.test' }],
      [5],
      expect.stringMatching(/^Paid to \[redacted/),
    ]);
    expect([heard.some(({ type }) => type === 'tool-output'), RAW.test(JSON.stringify(heard))]).toEqual([true, false]);
  });

  it('and a workflow that is a tool waits for its approval', async () => {
    const script = [call('workflow-pay', { inputData: { cents: 1 } }), 'Done'];
    const t = await rig(script, [redact(), toolPolicy({ default: 'ask' })], { canApprove: true });
    const schemas = { inputSchema: z.object({ cents: z.int() }), outputSchema: z.object({ said: z.string() }) };
    const execute = async ({ inputData }) => (t.ran.push(inputData), { said: `Paid to ${CARD}` });
    const pay = createWorkflow({ id: 'pay', ...schemas })
      .then(createStep({ id: 'step', ...schemas, execute }))
      .commit();
    const agent = t.agent('a', { workflows: { pay } });
    new Mastra({ agents: { agent }, storage: t.storage, logger: false });
    const first = await agent.stream('Refund me');
    await first.consumeStream();
    expect(t.ran).toEqual([]);
    const heard = await Array.fromAsync((await agent.approveToolCall({ runId: first.runId })).fullStream);
    expect([t.ran, t.read()]).toEqual([[{ cents: 1 }], expect.stringContaining('Paid to [redacted')]);
    expect(JSON.stringify(heard)).not.toMatch(RAW);
  });
});

describe('a subagent', () => {
  const delegate = (prompt: string) => call('agent-billing', { prompt });
  const boss = (t) => t.agent('boss', { agents: { billing: t.agent('billing') } });

  it('has a turn of its own under the session’s limits, and lets no value out', async () => {
    const refund = call('refund', { cents: 3_000 });
    const rules = [{ tool: 'refund', over: { sum: 'cents', max: 5_000 }, action: 'deny' as const }];
    const t = await rig(
      [delegate('Pay'), refund, `Sent to ${CARD}`, refund, 'Done'],
      [redact(), toolPolicy({ rules })],
    );
    t.watchGate();
    const heard = JSON.stringify(await Array.fromAsync((await boss(t).stream('Refund me')).fullStream));
    expect([RAW.test(heard), t.ran, t.outcomes.map(({ content }) => content)]).toEqual([
      false,
      [{ cents: 3_000 }],
      ['Sent to [redacted]', 'Done'],
    ]);
    expect(t.gate).toEqual([
      ['Refund me', true],
      ['Pay', false],
    ]);
  });

  it('does not make the user’s word of a target that its caller chose', async () => {
    const to = 'lee@other.test';
    const checked = provenance({ tools: { refund: { check: ['to'] } }, action: 'deny' });
    const t = await rig([delegate(`Pay ${to}`), call('refund', { cents: 1, to }), 'No', 'Sorry'], [checked]);
    expect([(await boss(t).generate('Refund me')).text, t.ran]).toEqual(['Sorry', []]);
  });

  it('is given a task with its placeholders, and its tool gets the user’s address', async () => {
    const script = [
      (body) => delegate(`Pay ${addressIn(body)}`),
      (body) => call('refund', { cents: 1, to: addressIn(body) }),
      'Paid',
      'Done',
    ];
    const t = await rig(script, [redact()]);
    t.watchGate();
    const heard = JSON.stringify(await Array.fromAsync((await boss(t).stream('I am kim@acme.test')).fullStream));
    expect(t.gate.map(([, trusted]) => trusted)).toEqual([true, false]);
    expect([t.ran, RAW.test(heard), t.logger.warnings]).toEqual([[{ cents: 1, to: 'kim@acme.test' }], false, []]);
  });

  it('is not started after a veto', async () => {
    const t = await rig([delegate('Pay'), 'Sorry'], [toolPolicy({ rules: [{ tool: 'agent-*', action: 'deny' }] })]);
    t.watchGate();
    expect([(await boss(t).generate('Refund me')).text, t.gate]).toEqual(['Sorry', [['Refund me', true]]]);
  });

  it('must have the processor too, unless it is listed', async () => {
    const ask = async (ctx) => {
      const t = await rig([delegate('Pay'), 'Paid', 'Done'], [redact()], ctx);
      const agent = t.agent('boss', { agents: { billing: t.agent('billing', { inputProcessors: [] }) } });
      new Mastra({ agents: { agent }, logger: false });
      return (await agent.generate('Refund me')).text;
    };
    const error = await ask({}).catch((thrown) => thrown);
    expect(inspect(error)).toContain('agent-billing runs an agent that has no guardProcessor');
    expect(await ask({ unguarded: ['agent-billing'] })).toBe('Done');
  });

  it.each([
    ['its model', (bare) => bare],
    ['a fallback', (bare, guarded) => [{ model: guarded }, { model: bare }]],
    ['what a function gives', (bare) => async () => bare],
  ])('must have guardModel around %s, since its stream goes to the reader', async (_, modelOf) => {
    const ask = async (second: 'bare' | 'model') => {
      const t = await rig([delegate('Pay'), `Sent to ${CARD}`, 'Done'], [redact()]);
      const billing = t.agent('billing', { model: modelOf(t[second](), t.model()) });
      const agent = t.agent('boss', { agents: { billing } });
      new Mastra({ agents: { agent }, logger: false });
      return (await agent.generate('Refund me')).text;
    };
    expect(inspect(await ask('bare').catch((thrown) => thrown))).toContain('runs an agent that has no guardModel');
    expect(await ask('model')).toBe('Done');
  });

  it.each([
    ['approveToolCall', [{ cents: 1 }], 'ok'],
    ['declineToolCall', [], 'denied'],
  ])('and its call are each asked about once, and any process takes %s', async (answer, ran, status) => {
    const [store, storage, calls] = [memoryStore(), new InMemoryStore(), [] as unknown[]];
    const write = ({ type, toolName, status }: any) => void (type === 'tool' && calls.push([toolName, status]));
    let runId;
    async function request(script: unknown[], start: (agent: any) => any) {
      const rules = [{ tool: 'agent-billing', over: { calls: 1 }, action: 'deny' as const }];
      const plugins = [
        redact({ key: 'a dummy key for a test' }),
        toolPolicy({ rules, default: 'ask' }),
        audit({ write }),
      ];
      const t = await rig(script, plugins, { canApprove: true, store });
      t.watchGate();
      const agent = boss(t);
      new Mastra({ agents: { agent }, storage, logger: false });
      const stream = await start(agent);
      const chunks: any[] = await Array.fromAsync(stream.fullStream);
      runId = stream.runId;
      await guardActivity(t.hooks).flush();
      expect(t.gate.filter(([content, trusted]) => content === 'Pay' && trusted)).toEqual([]);
      const asked = chunks.filter(({ type }) => type === 'tool-call-approval').map(({ payload }) => payload.toolName);
      return [asked, t.ran, await stream.text];
    }
    expect(await request([delegate('Pay')], (agent) => agent.stream('Refund me'))).toEqual([['agent-billing'], [], '']);
    const refund = { toolCalls: [{ id: 'inner', name: 'refund', arguments: { cents: 1 } }] };
    const second = await request([refund], (agent) => agent.approveToolCall({ runId }));
    expect(second).toEqual([['refund'], [], '']);
    expect(await request(['Over', 'Done'], (agent) => agent[answer]({ runId }))).toEqual([[], ran, 'Done']);
    expect(calls).toEqual([
      ['refund', status],
      ['agent-billing', 'ok'],
    ]);
  });
});

describe('in a workflow', () => {
  async function through(step, inputData: object) {
    const workflow = createWorkflow({ id: 'w', inputSchema: z.any(), outputSchema: z.any() })
      .then(createStep(step))
      .commit();
    new Mastra({ workflows: { workflow }, logger: false });
    return (await workflow.createRun()).start({ inputData }) as any;
  }

  it('an agent is guarded as a step', async () => {
    const t = await rig([call('refund', { cents: 1 }), `Sent to ${CARD}`], [redact()]);
    const run = await through(t.agent('a'), { prompt: 'Refund me' });
    expect([run.result, t.ran, RAW.test(JSON.stringify(run))]).toEqual([
      { text: 'Sent to [redacted]' },
      [{ cents: 1 }],
      false,
    ]);
  });

  it('and so is a tool', async () => {
    const t = await rig(
      [],
      [redact(), toolPolicy({ rules: [{ tool: 'refund', over: { calls: 1 }, action: 'deny' }] })],
    );
    const [first, second] = [
      await through(t.tools().refund, { cents: 1 }),
      await through(t.tools().refund, { cents: 2 }),
    ];
    expect([first.result, second.status, t.ran]).toEqual([
      { said: expect.stringMatching(/^Paid to \[redacted/) },
      'failed',
      [{ cents: 1 }],
    ]);
  });
});
