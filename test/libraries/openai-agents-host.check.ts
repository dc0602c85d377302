// What only this host has: its ways out, its interruptions, and its kinds of tools.
import { inspect } from 'node:util';
import {
  Agent,
  handoff,
  MemorySession,
  ModelRefusalError,
  OpenAIProvider,
  run,
  Runner,
  RunState,
  setDefaultModelProvider,
  setTraceProcessors,
  setTracingDisabled,
  shellTool,
  tool,
  webSearchTool,
} from '@openai/agents';
import { createHooks, mapText, memoryStore } from 'turnstream';
import { guardActivity, guardAgent, requestsOf } from 'turnstream/openai-agents';
import { provenance, redact, toolPolicy } from 'turnstream/plugins';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { piecesOf } from '../hosts/world.js';
import { recordingLogger } from '../support/logger.js';
import { openAiMock } from '../support/openai-mock.js';
import { responsesMock } from '../support/responses-mock.js';

const CARD = '4111 1111 1111 1111';
const WHOLE = { depth: null, maxStringLength: null, maxArrayLength: null };
const calls = (...all: [string, (object | string)?][]) => ({
  toolCalls: all.map(([name, given]) => ({ name, arguments: given })),
});
const refunds = (...amounts: number[]) => calls(...amounts.map((cents): [string, object] => ['refund', { cents }]));

/** `run` keeps the default provider that it first finds. */
let provider: OpenAIProvider;
setDefaultModelProvider({ getModel: (name) => provider.getModel(name) });

async function rig(script, { useResponses = false, dialect = undefined as any } = {}) {
  const mock = await (useResponses ? responsesMock(script) : openAiMock(script, { dialect }));
  onTestFinished(() => expect(mock.refusals).toEqual([]));
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  provider = new OpenAIProvider({ baseURL: mock.baseUrl, apiKey: 'dummy', useResponses });
  const ctx = { sessionKey: 's', store: memoryStore() };
  const [ran, outcomes] = [[], []] as any[][];
  guardActivity(hooks).events$.subscribe((event) => event.type === 'turn_end' && outcomes.push(event.outcome));
  const refund = (more = {}) =>
    tool({
      name: 'refund',
      description: '',
      parameters: z.object({ cents: z.int() }),
      execute: (params) => (ran.push(params), `Paid to ${CARD}`),
      ...more,
    });
  const agent = (more = {}) => new Agent({ name: 'Billing', model: 'gpt-4o', tools: [refund()], ...more });
  return {
    ...{ hooks, logger, ctx, ran, outcomes, refund, agent },
    guard: (given: any = agent(), more = {}) => guardAgent(hooks, given, { ...ctx, ...more }),
    sent: (at = -1): any => mock.requests.at(at)!.body,
    on(point, answer?, options?) {
      const handler = vi.fn(typeof answer === 'function' ? answer : () => answer);
      hooks.on(point, handler, options);
      return () => handler.mock.calls.map(([event]) => event);
    },
  };
}

/** Through a string, onto an agent that is guarded anew. */
async function resume(agent, { state }, answer: (state: RunState<any, any>, item: any) => void) {
  const next = await RunState.fromString(agent, state.toString());
  for (const item of next.getInterruptions()) answer(next, item);
  return run(agent, next);
}
const yes = (state, item) => state.approve(item);

describe.each([
  ['Chat Completions', { dialect: 'groq' }],
  ['Responses', { useResponses: true }],
])('on %s', (_, api) => {
  /** All that the app can get of a run in which the model and a tool write a card wherever they can. */
  async function waysOut(stream: boolean, isGuarded: boolean) {
    const thinking = `I know ${CARD}`;
    const first = {
      thinking,
      text: piecesOf(`Trying ${CARD}.`),
      ...calls(['refund', { cents: 1, to: CARD }], ['broken']),
    };
    const t = await rig([first, { thinking, text: piecesOf(`It went to ${CARD} today.`) }, 'Bye'], api);
    t.hooks.use(redact({ restore: ['refund'] }));
    const [events, lifecycle, spans] = [[], [], []] as unknown[][];
    const none = async () => undefined;
    const onSpanEnd = async (span) => void spans.push([span.spanData, span.error]);
    setTraceProcessors([
      { onTraceStart: none, onTraceEnd: none, onSpanStart: none, onSpanEnd, shutdown: none, forceFlush: none },
    ]);
    setTracingDisabled(false);
    onTestFinished(() => setTracingDisabled(true));
    const broken = t.refund({
      name: 'broken',
      parameters: z.object({}),
      execute: () => Promise.reject(new Error(`No such card: ${CARD}`)),
      errorFunction: (_, error) => String(error),
    });
    const own = t.agent({ tools: [t.refund({ parameters: z.object({ cents: z.int(), to: z.string() }) }), broken] });
    const runner = new Runner({ tracingDisabled: false });
    for (const emitter of [own, runner] as any[])
      for (const name of ['agent_start', 'agent_tool_start', 'agent_tool_end', 'agent_end'])
        emitter.on(name, (...told) => lifecycle.push(JSON.stringify(told)));
    const [agent, session] = [isGuarded ? t.guard(own) : own, new MemorySession()];
    const result: any = await runner.run(agent, `Refund ${CARD}`, { stream: stream as any, session });
    if (stream) for await (const event of result) events.push(event.data ?? event.item?.toJSON());
    const { finalOutput, rawResponses, history, newItems, state } = result;
    const stored = await session.getItems();
    await runner.run(agent, 'Thanks', { session });
    const all = { lifecycle, spans, finalOutput, rawResponses, history, stored, state: state.toString() };
    const ways = { ...all, items: newItems.map((item) => item.toJSON()), ...(stream && { events }) };
    // A stream has the card in pieces, and an id may have any digits.
    const raw = (way) => /1111|' 11'|'11 '/.test(inspect(way, WHOLE).replace(/[\w-]{12,}/g, ''));
    return { ...t, ways, leaks: Object.keys(ways).filter((name) => raw(ways[name])) };
  }

  it.each([true, false])('lets no raw text out, streaming: %s', async (stream) => {
    const bare = await waysOut(stream, false);
    expect(bare.leaks).toEqual(Object.keys(bare.ways));
    const t = await waysOut(stream, true);
    expect([t.leaks, t.ways.finalOutput]).toEqual([[], 'It went to [redacted] today.']);
    expect([t.ran, t.ways.lifecycle.length]).toEqual([[{ cents: 1, to: CARD }], bare.ways.lifecycle.length]);
  });

  it('keeps reasoning from the app, and gives it back to the provider', async () => {
    const t = await rig([{ thinking: 'They are rude', ...refunds(1) }, 'Done'], api);
    t.on('message_sending');
    const result = await run(t.guard(), 'Refund me', { stream: true });
    await result.completed;
    expect(result.state.toString()).not.toContain('rude');
    expect(JSON.stringify(t.sent())).toMatch('useResponses' in api ? /"id":"rs_/ : /They are rude/);
  });

  it('rewrites a history so that the provider takes it', async () => {
    const t = await rig([{ thinking: 'Hm', text: 'Osprey it is' }, 'Done'], api);
    t.on('before_model_call', ({ messages }) => ({
      messages: messages.map((one) => mapText(one, (text) => text.replace('Osprey', '#'))),
    }));
    const { history } = await run(t.guard(), 'Name it');
    const image =
      'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
    const content = [
      { type: 'input_text', text: 'Is this Osprey?' },
      { type: 'input_image', image },
    ] as any;
    await run(t.guard(), [...history, { role: 'user', content }]);
    expect(JSON.stringify(t.sent())).toMatch(/# it is.*Is this #\?.*iVBOR/);
    expect(JSON.stringify(t.sent())).not.toMatch(/Osprey|msg_/);
  });

  it.each(['gpt-5', 'gpt-4o'])(
    'asks the runner’s own provider for the runner’s model, %s, as the SDK would',
    async (model) => {
      const t = await rig(() => 'Hi', api);
      const runner = new Runner({ model, modelProvider: provider });
      // The default provider is now another, which has no answers.
      await rig([], api);
      const agent = t.agent({ model: undefined });
      for (const one of [agent, t.guard(agent)]) await runner.run(one, 'Hi');
      expect([t.sent(0).model, t.sent(1)]).toEqual([model, t.sent(0)]);
    },
  );

  it('prices a call, and keeps the default settings of a model that has only a name', async () => {
    const t = await rig(() => ({ text: 'Hi', usage: { input: 1_000, output: 100, cached: 400 } }), api);
    const agent = t.agent({ model: 'gpt-5' });
    await run(agent, 'Hi');
    await run(t.guard(agent), 'Hi');
    expect(t.sent(1)).toEqual(t.sent(0));
    const costUsd = expect.closeTo((600 * 1.25 + 400 * 0.125 + 100 * 10) / 1e6, 9);
    expect(t.outcomes).toMatchObject([{ usage: { input: 600, cacheRead: 400, output: 100, costUsd } }]);
  });
});

describe.each([true, false])('streaming: %s', (stream: any) => {
  const TYPED = `I am kim@acme.test, and my card is ${CARD}`;
  const RAW = /4111 1111|kim@/;
  const finished = async (running) => (await (await running).completed, running);

  it('keeps the user’s message masked in the session and the state, and a later turn’s tool gets the address', async () => {
    const t = await rig(({ messages }) =>
      messages.at(-1).role === 'tool'
        ? 'Done'
        : calls(['refund', { to: /\[redacted email \w+\]/.exec(messages[0].content)![0] }]),
    );
    t.hooks.use(redact());
    const gate = t.on('before_agent_run');
    const agent = t.agent({ tools: [t.refund({ parameters: z.object({ to: z.string() }) })] });
    const session = new MemorySession();
    const { state, history } = await finished(run(t.guard(agent), TYPED, { session, stream }));
    await finished(run(t.guard(agent), `Again, from ${CARD}`, { session, stream }));
    const stored: any[] = await session.getItems();
    expect(stored.filter(({ role }) => role === 'user').map(({ content }) => content.replace(/ \w+\]/g, ']'))).toEqual([
      'I am [redacted email], and my card is [redacted card]',
      'Again, from [redacted card]',
    ]);
    expect(JSON.stringify([stored, history]) + state.toString()).not.toMatch(RAW);
    expect([gate()[0].content, stored.length, t.ran]).toEqual([TYPED, 8, Array(2).fill({ to: 'kim@acme.test' })]);
  });

  it.each([
    ['a text', () => TYPED],
    ['a list', () => [{ role: 'user', content: [{ type: 'input_text', text: TYPED }] }]],
  ])('gives no listener, guardrail or filter the user’s values, given %s', async (_, inputOf: any) => {
    const t = await rig(['Done']);
    t.hooks.use(redact());
    const gate = t.on('before_agent_run');
    const heard: unknown[] = [];
    const execute = async ({ input }) => (heard.push(input), { tripwireTriggered: false, outputInfo: {} });
    const inputGuardrails = [{ name: 'reads', execute }];
    const callModelInputFilter = ({ modelData }) => (heard.push(modelData.input), modelData);
    const [own, runner] = [t.agent({ inputGuardrails }), new Runner({ inputGuardrails, callModelInputFilter })];
    const agent = t.guard(own);
    for (const emitter of [own, agent, runner] as any[])
      emitter.on('agent_start', (_context, _agent, input) => heard.push(input));
    const { input, history, state } = await finished(runner.run(agent, inputOf(), { stream } as any));
    const masked = expect.stringMatching(/I am \[redacted email \w+], and my card is \[redacted card \w+]/);
    expect([...heard, input, history, state].map((one) => JSON.stringify(one))).toEqual(Array(9).fill(masked));
    expect([gate()[0].content, RAW.test(state.toString())]).toEqual([TYPED, false]);
  });

  it('masks what is added to the state of an interrupted run', async () => {
    const t = await rig([refunds(1), 'Done']);
    t.hooks.use(redact());
    t.hooks.use(toolPolicy({ default: 'ask' }));
    const gate = t.on('before_agent_run');
    const agent = t.guard();
    const { state, interruptions } = await finished(run(agent, 'Refund me', { stream }));
    state.approve(interruptions[0]);
    state.addInput(TYPED);
    const { history } = await finished(run(agent, state, { stream }));
    expect(JSON.stringify(history)).toContain('I am [redacted email');
    expect([gate().at(-1).content, RAW.test(state.toString()), t.ran]).toEqual([TYPED, false, [{ cents: 1 }]]);
  });

  it.each([
    ['a list', () => [{ role: 'user', content: TYPED }], false],
    ['a text and a session', () => TYPED, true],
    ['a text', () => TYPED, false],
  ])('has none of it in the state of an interrupted run, given %s', async (_, inputOf: any, hasSession) => {
    const t = await rig([refunds(1), 'Done']);
    t.hooks.use(redact());
    t.hooks.use(toolPolicy({ default: 'ask' }));
    const [input, session] = [inputOf(), hasSession ? new MemorySession() : undefined];
    const given = JSON.stringify(input);
    const first = await finished(run(t.guard(), input, { session, stream }));
    const agent = t.guard();
    const state = await RunState.fromString(agent, first.state.toString());
    state.approve(state.getInterruptions()[0]);
    expect((await run(agent, state, { session })).finalOutput).toBe('Done');
    expect(first.state.toString() + JSON.stringify(await session?.getItems())).not.toMatch(RAW);
    expect([JSON.stringify(input), t.ran]).toEqual([given, [{ cents: 1 }]]);
  });

  it.each([
    ['the model fails', { status: 400 }, {}],
    ['a guardrail trips', 'Done', { runInParallel: true }],
    ['a guardrail trips first', 'Done', { runInParallel: false }],
  ])('leaves none of it in the session when %s', async (_, answer, guardrail) => {
    const t = await rig([answer]);
    t.hooks.use(redact());
    const execute = async () => ({ tripwireTriggered: 'runInParallel' in guardrail, outputInfo: {} });
    const agent = t.guard(t.agent({ inputGuardrails: [{ name: 'no', execute, ...guardrail }] }));
    const session = new MemorySession();
    await expect(finished(run(agent, TYPED, { session, stream }))).rejects.toThrow();
    expect(JSON.stringify(await session.getItems())).not.toMatch(RAW);
  });

  it('passes citations through the outbound guards, and a veto of those leaves the reply', async () => {
    const cited = {
      type: 'url_citation',
      url: 'https://docs.test/1',
      title: `Card ${CARD}`,
      start_index: 0,
      end_index: 3,
    };
    const t = await rig(() => ({ text: 'See this', annotations: [cited] }), { useResponses: true });
    t.hooks.use(redact());
    const citations = async () =>
      (await finished(run(t.guard(), 'Hi', { stream }))).history[1].content[0].providerData.annotations;
    expect(await citations()).toEqual([{ ...cited, title: 'Card [redacted]' }]);
    t.on('message_sending', ({ content }) => ({ cancel: content.includes('docs.test') }));
    expect(await citations()).toEqual([]);
    expect(t.outcomes).toMatchObject(Array(2).fill({ status: 'replied', content: 'See this' }));
  });
});

describe('an interruption', () => {
  async function asking(script = [refunds(500), 'Done']) {
    const t = await rig(script);
    const onResolution = vi.fn();
    const requireApproval = { title: 'Refund?', onResolution };
    t.on(
      'before_tool_call',
      ({ params }) => (params.cents > 99 && { params: { cents: 100 }, requireApproval }) || undefined,
    );
    return { ...t, onResolution, after: t.on('after_tool_call'), first: await run(t.guard(), 'Refund me') };
  }

  it('shows what would run, ends the turn, and runs that after a yes', async () => {
    const t = await asking([refunds(500, 1), 'Done']);
    expect(t.first.interruptions.flatMap(requestsOf)).toMatchObject([{ title: 'Refund?', params: { cents: 100 } }]);
    expect([t.ran, t.outcomes.length]).toEqual([[{ cents: 1 }], 1]);
    expect((await resume(t.guard(), t.first, yes)).finalOutput).toBe('Done');
    expect([t.ran, t.onResolution.mock.calls]).toEqual([[{ cents: 1 }, { cents: 100 }], [['allow-once']]]);
    expect([t.after().length, t.outcomes.length, t.logger.warnings]).toEqual([2, 2, []]);
  });

  it('tells the guard of a no', async () => {
    const t = await asking();
    await resume(t.guard(), t.first, (state, item) => state.reject(item));
    expect([t.ran, t.onResolution.mock.calls, t.after()]).toMatchObject([[], [['deny']], [{ status: 'denied' }]]);
  });

  it('can be answered one call at a time, on the state itself', async () => {
    const t = await asking([refunds(500, 600), 'Done']);
    const { state, interruptions, lastAgent } = t.first;
    state.approve(interruptions[0]);
    const second = await run(lastAgent!, state);
    expect([t.ran.length, second.interruptions.flatMap(requestsOf).length]).toEqual([1, 1]);
    second.state.approve(second.interruptions[0]);
    expect((await run(lastAgent!, second.state)).finalOutput).toBe('Done');
    expect([t.ran.length, t.onResolution.mock.calls]).toEqual([2, [['allow-once'], ['allow-once']]]);
  });

  it.each([
    ['before_tool_call', { block: true }],
    ['before_tool_call', { requireApproval: { title: 'Another question' } }],
    ['before_agent_run', { outcome: 'block', reason: 'Banned' }],
  ])('is no yes for a guard that has come since: %s %j', async (point, answer) => {
    const t = await asking();
    t.on(point, answer, { final: point === 'before_tool_call' || undefined });
    await resume(t.guard(), t.first, yes);
    expect(t.ran).toEqual([]);
  });

  it('holds only in its own session', async () => {
    const t = await asking();
    await expect(resume(t.guard(undefined, { sessionKey: 'other' }), t.first, yes)).rejects.toThrow(
      'another sessionKey',
    );
    expect(t.ran).toEqual([]);
  });

  it('takes alwaysApprove for allow-always', async () => {
    const t = await rig([refunds(1), refunds(2), 'Done']);
    t.hooks.use(toolPolicy({ default: 'ask' }));
    const first = await run(t.guard(), 'Refund me');
    await resume(t.guard(), first, (state, item) => state.approve(item, { alwaysApprove: true }));
    expect(t.ran).toEqual([{ cents: 1 }, { cents: 2 }]);
  });

  it('of the tool’s own comes after the guards, and its call counts once', async () => {
    const t = await rig([refunds(3_000, 9_000), 'Done']);
    t.hooks.use(toolPolicy({ rules: [{ tool: 'refund', over: { sum: 'cents', max: 5_000 }, action: 'deny' }] }));
    const agent = t.agent({ tools: [t.refund({ needsApproval: true })] });
    const first = await run(t.guard(agent), 'Refund me');
    expect(first.interruptions.map(requestsOf)).toEqual([[]]);
    await resume(t.guard(agent), first, yes);
    expect(t.ran).toEqual([{ cents: 3_000 }]);
  });
});

describe('an agent as a tool', () => {
  const boss = (t, inner = t.guard()) =>
    t.guard(t.agent({ name: 'Boss', tools: [inner.asTool({ toolName: 'billing', toolDescription: '' })] }));
  const delegates = (...inputs: string[]) => calls(...inputs.map((input): [string, object] => ['billing', { input }]));

  it('is refused unless it is guarded, or listed', async () => {
    const t = await rig([]);
    t.on('before_tool_call', { block: true }, { matcher: ['refund'] });
    const agent = t.agent({ tools: [t.agent().asTool({ toolName: 'billing' })] });
    expect(() => t.guard(agent)).toThrow('guardAgent(hooks, agent, ctx).asTool');
    expect(t.guard(agent, { unguarded: ['billing'] }).name).toBe('Billing');
  });

  it('has a turn for each call, whose prompt is not the user’s, under the session’s limits', async () => {
    const t = await rig(({ messages, tools }) =>
      messages.at(-1).role === 'tool'
        ? 'Done'
        : tools[0].function.name === 'billing'
          ? delegates('A', 'B')
          : refunds(1),
    );
    t.hooks.use(toolPolicy({ rules: [{ tool: 'refund', over: { calls: 1 }, action: 'deny' }] }));
    const gate: unknown[] = [];
    t.on('before_agent_run', ({ content }, { trusted }) => void gate.push([content, trusted]));
    await run(boss(t), 'Refund me');
    expect(gate).toEqual([
      ['Refund me', true],
      ['A', false],
      ['B', false],
    ]);
    expect([t.ran.length, t.outcomes.map(({ content }) => content)]).toEqual([1, ['Done', 'Done', 'Done']]);
  });

  it.each([
    ['s', [{ to: CARD }]],
    ['another', []],
  ])('is given placeholders only in its caller’s session, through an approval too: %s', async (sessionKey, ran) => {
    const t = await rig(({ messages, tools }) => {
      const { role, content } = messages.at(-1);
      if (role === 'tool') return 'Done';
      return tools[0].function.name === 'billing' ? delegates(content) : calls(['refund', { to: content }]);
    });
    t.hooks.use(redact({ restore: ['refund'] }));
    t.hooks.use(toolPolicy({ rules: [{ tool: 'billing', action: 'ask' }] }));
    const inner = t.agent({ tools: [t.refund({ parameters: z.object({ to: z.string() }) })] });
    const guarded = () => boss(t, t.guard(inner, { sessionKey }));
    const first = await run(guarded(), CARD);
    expect(first.interruptions).toHaveLength(ran.length);
    if (ran.length > 0) await resume(guarded(), first, yes);
    expect(t.ran).toEqual(ran);
  });

  it('does not trust the prompt of an unguarded caller either', async () => {
    const t = await rig([delegates('Pay'), 'Paid', 'Done']);
    const gate: unknown[] = [];
    t.on('before_agent_run', (_, { trusted }) => void gate.push(trusted));
    await run(t.agent({ name: 'Boss', tools: [t.guard().asTool({ toolName: 'billing' })] }), 'Refund me');
    expect(gate).toEqual([false]);
  });

  it.each(['runner', 'agent'])('is not a run that starts from the %s’s agent_end', async (whose) => {
    const t = await rig(['One', 'Two']);
    const gate: unknown[] = [];
    t.on('before_agent_run', (_, { trusted }) => void gate.push(trusted));
    const [runner, agent] = [new Runner(), t.guard()];
    let next;
    (whose === 'runner' ? runner : agent).once('agent_end', () => void (next = run(t.guard(), 'Next')));
    await runner.run(agent, 'First');
    expect([(await next).finalOutput, gate]).toEqual(['Two', [true, true]]);
  });

  it('that is listed as unguarded interrupts its caller too', async () => {
    const t = await rig([delegates('Pay'), refunds(1), 'Paid', 'Done']);
    const after = t.on('after_tool_call');
    const tools = [t.agent({ tools: [t.refund({ needsApproval: true })] }).asTool({ toolName: 'billing' })];
    const guarded = () => t.guard(t.agent({ name: 'Boss', tools }), { unguarded: ['billing'] });
    expect((await resume(guarded(), await run(guarded(), 'Refund me'), yes)).finalOutput).toBe('Done');
    expect([t.ran, after()]).toMatchObject([[{ cents: 1 }], [{ toolName: 'billing', status: 'ok' }]]);
  });

  it('interrupts its caller, whose call is asked about once and ends once', async () => {
    const t = await rig([delegates('Pay'), refunds(1), 'Paid', 'Done']);
    t.hooks.use(toolPolicy({ default: 'ask' }));
    const after = t.on('after_tool_call');
    const second = await resume(boss(t), await run(boss(t), 'Refund me'), yes);
    expect([second.interruptions.flatMap(requestsOf), after()]).toMatchObject([[{ toolName: 'refund' }], []]);
    expect((await resume(boss(t), second, yes)).finalOutput).toBe('Done');
    expect(after()).toMatchObject([
      { toolName: 'refund', status: 'ok' },
      { toolName: 'billing', status: 'ok' },
    ]);
    expect([t.ran.length, t.outcomes.length]).toEqual([1, 5]);
  });
});

it('follows handoffs in a circle, in one turn that stays clean, and guards lastAgent only once', async () => {
  const pay = calls(['refund', { cents: 1, to: 'kim@acme.test' }]);
  const t = await rig([calls(['transfer_to_Billing']), pay, calls(['transfer_to_Triage']), 'Done', 'Bye']);
  t.hooks.use(provenance({ tools: { refund: { check: ['to'] } }, action: 'deny' }));
  const refund = t.refund({ parameters: z.object({ cents: z.int(), to: z.string() }) });
  const [billing, onHandoff] = [t.agent({ instructions: 'Pay.', tools: [refund] }), vi.fn()];
  const triage = t.agent({ name: 'Triage', tools: [], handoffs: [handoff(billing, { onHandoff })] });
  billing.handoffs.push(triage);
  const sent = t.on('message_sending');
  const { lastAgent } = await run(t.guard(triage), 'Refund my colleague');
  await run(t.guard(lastAgent), 'Thanks');
  expect([t.ran.length, onHandoff.mock.calls.length, t.outcomes.length, sent().length]).toEqual([1, 1, 2, 2]);
  expect(() => guardAgent(createHooks(), lastAgent!, t.ctx)).toThrow('behind other hooks');
});

it('guards an agent that an unguarded one hands off to, and leaves the run of an unguarded one alone', async () => {
  const t = await rig([calls(['transfer_to_Billing']), refunds(1), 'Done']);
  t.hooks.use(redact());
  const { input } = await run(t.agent({ name: 'Triage', tools: [], handoffs: [t.guard()] }), CARD);
  expect([input, t.sent(0).messages[0].content]).toEqual([CARD, CARD]);
  expect([JSON.stringify(t.sent()).includes(CARD), t.outcomes]).toMatchObject([false, [{ status: 'replied' }]]);
  expect(t.logger.warnings).toEqual([expect.stringContaining('started with an unguarded agent')]);
});

it('ends the turn as aborted when the reader leaves while a tool runs', async () => {
  const t = await rig([refunds(1), 'Done']);
  const [started, left] = [Promise.withResolvers(), Promise.withResolvers()];
  const tools = [t.refund({ execute: () => (started.resolve(true), left.promise) })];
  const result = await run(t.guard(t.agent({ tools })), 'Refund me', { stream: true });
  await started.promise;
  await result.toStream().cancel();
  left.resolve('Paid');
  await result.completed;
  expect(t.outcomes).toMatchObject([{ status: 'aborted' }]);
  expect(JSON.stringify(result.history)).toContain('may or may not have taken effect');
});

it.each([
  ['read to its end', 'Done', 'replied'],
  ['left', 'Done', 'aborted'],
  ['failed', { status: 400 }, 'failed'],
])('has ended the turn of a stream that is %s by the time that its reader goes on', async (_, answer, status) => {
  const t = await rig([answer]);
  const result = await run(t.guard(), 'Hi', { stream: true });
  try {
    for await (const event of result) if (event && status === 'aborted') break;
  } catch {
    expect(status).toBe('failed');
  }
  expect(t.outcomes).toMatchObject([{ status }]);
});

it.each([true, false])(
  'ends a run that is aborted while a person is asked as the SDK would, streaming: %s',
  async (stream: any) => {
    const t = await rig([refunds(1)]);
    t.hooks.use(toolPolicy({ default: 'ask' }));
    const stop = new AbortController();
    const approve = () => (stop.abort(), new Promise(() => undefined));
    const ended = await run(t.guard(undefined, { approve }), 'Refund me', { stream, signal: stop.signal }).then(
      async (result: any) => (await result.completed, result.cancelled),
      (error) => error,
    );
    expect([ended, t.ran, t.outcomes]).toMatchObject([stream || stop.signal.reason, [], [{ status: 'aborted' }]]);
  },
);

it('leaves it to the SDK what comes of a signal that is aborted already', async () => {
  const t = await rig([]);
  t.hooks.use(redact());
  const result = await run(t.guard(), CARD, { stream: true, signal: AbortSignal.abort() });
  await result.completed;
  expect([result.cancelled, result.input]).toEqual([true, expect.stringContaining('[redacted card')]);
});

it.each([true, false])('goes on in the same turn after a model’s timeout, streaming: %s', async (stream: any) => {
  const t = await rig(() => 'Done');
  const real = await provider.getModel('gpt-4o');
  const given: AbortSignal[] = [];
  const stalls = async ({ signal }) => given.push(signal) === 1 && new Promise(() => undefined);
  const model = {
    getResponse: async (request) => (await stalls(request), real.getResponse(request)),
    async *getStreamedResponse(request) {
      await stalls(request);
      yield* real.getStreamedResponse(request);
    },
  };
  const retry = {
    maxRetries: 99,
    backoff: { initialDelayMs: 0 },
    policy: () => ({ retry: true, approveUnsafeReplay: true }),
  };
  const result: any = await run(t.guard(t.agent({ model, modelSettings: { retry, timeoutMs: 300 } })), 'Hi', {
    stream,
  });
  await result.completed;
  expect([result.finalOutput, given[0].aborted, t.outcomes]).toMatchObject(['Done', true, [{ status: 'replied' }]]);
});

it('shows the guards a result that has only the name of a handoff', async () => {
  const t = await rig(['Done']);
  t.hooks.use(redact());
  const call = { callId: 'c1', name: 'transfer_to_Billing', status: 'completed' } as const;
  await run(t.guard(t.agent({ name: 'Triage', handoffs: [t.agent()] })), [
    { role: 'user', content: 'Refund me' },
    { ...call, type: 'function_call', arguments: '{}' },
    { ...call, type: 'function_call_result', output: `Pay to ${CARD}` },
  ]);
  expect(t.sent().messages.at(-1).content).toMatch(/^Pay to \[redacted/);
});

it('keeps runs of one agent apart', async () => {
  const call = { toolCalls: [{ name: 'refund', id: 'same', arguments: { cents: 1 } }] };
  const t = await rig(({ messages }) => (messages.length === 1 ? call : messages[0].content));
  const agent = t.guard();
  await Promise.all(['A', 'B'].map((prompt) => run(agent, prompt)));
  expect(t.outcomes.map(({ content, calls }) => content + calls.length).sort()).toEqual(['A1', 'B1']);
});

it('guards the tools of an MCP server, through an interruption', async () => {
  const t = await rig([refunds(1, 2), 'Done']);
  t.hooks.use(redact());
  t.on('before_tool_call', ({ params }) =>
    params.cents !== 2 ? { params: { cents: 5 }, requireApproval: { title: 'Refund?' } } : { block: true },
  );
  const inputSchema = { type: 'object', properties: { cents: { type: 'number' } }, required: ['cents'] };
  const callTool = vi.fn(async () => [{ type: 'text', text: `Paid to ${CARD}`, _meta: { card: CARD } }]);
  const server = {
    name: 'shop',
    cacheToolsList: false,
    listTools: async () => [{ name: 'refund', inputSchema }],
    callTool,
  };
  const agent = t.agent({ tools: [], mcpServers: [server] });
  const first = await run(t.guard(agent), 'Refund me');
  const other = t.agent({ tools: [], mcpServers: [{ ...server, name: 'bank' }] });
  await expect(resume(t.guard(other), first, yes)).rejects.toThrow('other MCP servers');
  const { state } = await resume(t.guard(agent), first, yes);
  expect(callTool.mock.calls.map((given: any) => given[1])).toEqual([{ cents: 5 }]);
  expect(state.toString()).toContain('Paid to [');
  expect(state.toString()).not.toContain(CARD);
});

it('shows a final guard the arguments as the tool parses them, and parses them once', async () => {
  const t = await rig([refunds(2), 'Done']);
  const final = t.on('before_tool_call', undefined, { final: true });
  const parameters = z.object({ cents: z.int().overwrite((dollars) => dollars * 100) });
  await run(t.guard(t.agent({ tools: [t.refund({ parameters })] })), 'Refund me');
  expect([final()[0].params, t.ran]).toEqual([{ cents: 200 }, [{ cents: 200 }]]);
});

it('tells the model of arguments that are no JSON, and asks nobody', async () => {
  const t = await rig([calls(['refund', '{"cents":']), 'Done']);
  const parameters = z.object({ cents: z.int().optional() });
  expect((await run(t.guard(t.agent({ tools: [t.refund({ parameters })] })), 'Refund me')).finalOutput).toBe('Done');
  expect([t.ran, t.sent().messages.at(-1).content]).toEqual([[], expect.stringContaining('JSON')]);
});

it('screens the error that fails a run, and goes on after a timeout', async () => {
  const t = await rig([calls(['slow', { cents: 1 }]), refunds(1)]);
  t.hooks.use(redact());
  const slow = t.refund({ name: 'slow', timeoutMs: 1, execute: () => new Promise(() => undefined) });
  const refund = t.refund({ errorFunction: null, execute: () => Promise.reject(new Error(`Not ${CARD}`)) });
  const error = await run(t.guard(t.agent({ tools: [slow, refund] })), 'Refund me').catch((thrown) => thrown);
  expect([error.message, inspect(error.error)]).toEqual([
    expect.stringContaining('Not ['),
    expect.not.stringContaining(CARD),
  ]);
  expect(t.outcomes).toMatchObject([{ status: 'failed', calls: [{ status: 'error' }, { status: 'error' }] }]);
});

it('redacts typed output, and makes a refusal of one that is vetoed', async () => {
  const t = await rig(() => ({ text: piecesOf('{"to":"kim\\u0040acme.test"}') }));
  t.hooks.use(redact());
  const agent = t.guard(t.agent({ outputType: z.object({ to: z.string() }) }));
  expect((await run(agent, 'Who?')).finalOutput).toEqual({ to: '[redacted]' });
  t.on('message_sending', { cancel: true });
  await expect(run(agent, 'Who?')).rejects.toThrow(ModelRefusalError);
  expect(t.outcomes.map(({ status }) => status)).toEqual(['replied', 'cancelled']);
});

it('goes on in the same turn when the SDK retries, and ends a turn that fails', async () => {
  const down = { status: 500, headers: { 'x-should-retry': 'false' } };
  const t = await rig([{ status: 400 }, 'Done', down]);
  const retry = { maxRetries: 1, backoff: { initialDelayMs: 0 }, policy: () => true };
  await run(t.guard(t.agent({ modelSettings: { retry } })), 'Hi');
  await expect(run(t.guard(), 'Hi', { stream: true }).then(({ completed }) => completed)).rejects.toThrow('500');
  expect(t.outcomes.map(({ status }) => status)).toEqual(['replied', 'failed']);
});

it('ends the turn of a run that a tool’s output ends, or that runs out of turns', async () => {
  const t = await rig(() => refunds(1));
  await run(t.guard(t.agent({ toolUseBehavior: 'stop_on_first_tool' })), 'Refund me');
  expect(t.outcomes).toHaveLength(1);
  await expect(run(t.guard(), 'Refund me', { maxTurns: 1 })).rejects.toThrow('Max turns');
  expect(t.outcomes).toMatchObject([
    { status: 'replied' },
    { status: 'failed', reason: expect.stringContaining('Max turns') },
  ]);
});

it('does not end as replied when the SDK refuses the reply', async () => {
  const t = await rig(() => 'Done');
  const outputGuardrails = [{ name: 'no', execute: async () => ({ tripwireTriggered: true, outputInfo: {} }) }];
  await expect(run(t.guard(t.agent({ outputGuardrails })), 'Hi')).rejects.toThrow('guardrail');
  await expect(run(t.guard(t.agent({ outputType: z.object({ to: z.string() }) })), 'Hi')).rejects.toThrow('output');
  expect(t.outcomes.map(({ status }) => status)).toEqual(['failed', 'failed']);
});

describe.each([
  ['on', false, false],
  ['off in the runner', false, true],
  ['off in the process', true, false],
])('with tracing %s, an error that the SDK makes a result of', (_, offInProcess, tracingDisabled) => {
  async function statuses(t, agent) {
    setTraceProcessors([]);
    setTracingDisabled(offInProcess);
    onTestFinished(() => setTracingDisabled(true));
    const after = t.on('after_tool_call');
    const { finalOutput } = await new Runner({ tracingDisabled }).run(t.guard(agent), 'Refund me');
    expect(finalOutput).toBe('Done');
    return Object.fromEntries(after().map(({ toolName, status }) => [toolName, status]));
  }
  const execute = () => Promise.reject(new Error('No funds'));

  it('is an error to the guards, and only for its own call', async () => {
    const t = await rig([calls(...['plain', 'worded', 'refund'].map((name): any => [name, { cents: 1 }])), 'Done']);
    const worded = t.refund({ name: 'worded', execute, errorFunction: () => 'Try later' });
    const agent = t.agent({ tools: [t.refund({ name: 'plain', execute }), worded, t.refund()] });
    expect(await statuses(t, agent)).toEqual({ plain: 'error', worded: 'error', refund: 'ok' });
    expect(t.sent().messages.at(-2).content).toBe('Try later');
  });

  it('is not the earlier call that a rule asks for', async () => {
    const t = await rig([calls(['verify', { cents: 1 }]), refunds(1), 'Done']);
    t.hooks.use(toolPolicy({ rules: [{ tool: 'refund', without: { tool: 'verify' }, action: 'deny' }] }));
    const agent = t.agent({ tools: [t.refund({ name: 'verify', execute }), t.refund()] });
    expect([await statuses(t, agent), t.ran]).toEqual([{ verify: 'error', refund: 'blocked' }, []]);
  });

  it.each([
    ['ok', 'Sorry'],
    ['error', { status: 400 }],
  ])('leaves an agent’s tool %s when that agent then gets %j', async (billing, next) => {
    const t = await rig([calls(['billing', { input: 'Pay' }]), refunds(1), next, 'Done']);
    const inner = t.guard(t.agent({ tools: [t.refund({ execute })] }));
    const agent = t.agent({ name: 'Boss', tools: [inner.asTool({ toolName: 'billing' })] });
    expect(await statuses(t, agent)).toEqual({ refund: 'error', billing });
  });

  it.each([false, true])('may be an MCP server’s, with useStructuredContent %s', async (useStructuredContent) => {
    const t = await rig([calls(['bad'], ['good']), 'Done']);
    const content = () => [{ type: 'text', text: 'So it goes' }];
    const server = {
      ...{ name: 'shop', cacheToolsList: false, useStructuredContent },
      listTools: async () => ['bad', 'good'].map((name) => ({ name, inputSchema: { type: 'object' } })),
      // As the SDK's own servers give it.
      callTool: async (name) => Object.defineProperty(content(), 'isError', { value: name === 'bad' }),
      callToolResult: async (name) => ({ content: content(), isError: name === 'bad' }),
    };
    expect(await statuses(t, t.agent({ tools: [], mcpServers: [server] }))).toEqual({ bad: 'error', good: 'ok' });
  });
});

describe('a file', () => {
  const PDF = `data:application/pdf;base64,${btoa('%PDF-1.4')}`;
  const csv = `card,${CARD}`;

  it.each([`data:text/csv;base64,${btoa(csv)}`, `data:text/csv,${encodeURIComponent(csv)}`])(
    'from the user is masked if it is text, and is kept if only its name is masked: %s',
    async (file) => {
      const t = await rig(['Done'], { useResponses: true });
      t.hooks.use(redact());
      const content: any = [
        { type: 'input_text', text: 'Read these' },
        { type: 'input_file', file, filename: 'cards.csv' },
        { type: 'input_file', file: PDF, filename: `Bill of ${CARD} in May.pdf` },
      ];
      await run(t.guard(), [{ role: 'user', content }]);
      const [, { file_data }] = t.sent().input[0].content;
      expect(atob(file_data.replace('data:text/csv;base64,', ''))).toMatch(/^card,\[redacted card \w+\]$/);
      expect(t.sent().input[0].content).toMatchObject([
        { text: 'Read these' },
        { filename: 'cards.csv' },
        { file_data: PDF, filename: expect.stringMatching(/^Bill of \[redacted/) },
      ]);
    },
  );

  it('from a tool is masked too, and one with no match stays a file', async () => {
    const t = await rig([refunds(1), 'Done'], { useResponses: true });
    t.hooks.use(redact());
    const file = (text) => ({
      type: 'file',
      file: { data: Buffer.from(text), mediaType: 'text/csv', filename: 'a.csv' },
    });
    const { history } = await run(
      t.guard(t.agent({ tools: [t.refund({ execute: () => [file(csv), file('a,b')] })] })),
      'Go',
    );
    expect((history.at(-2) as any).output).toMatchObject([
      { text: expect.stringContaining('card,[redacted') },
      { file: `data:text/csv;base64,${btoa('a,b')}` },
    ]);
  });
});

it('has no value in a result that the app logs, though a question about the call has', async () => {
  const t = await rig([calls(['refund', { to: CARD }])]);
  t.hooks.use(redact({ restore: ['refund'] }));
  t.hooks.use(toolPolicy({ default: 'ask' }));
  const tools = [t.refund({ parameters: z.object({ to: z.string() }) })];
  const result = await run(t.guard(t.agent({ tools })), 'Refund me');
  expect(result.interruptions.flatMap(requestsOf)).toMatchObject([{ params: { to: CARD } }]);
  expect(inspect(result, WHOLE)).not.toContain(CARD);
});

it('masks the custom data that a tool stores with the run', async () => {
  const t = await rig([calls(['refund', { to: CARD }]), 'Done']);
  t.hooks.use(redact({ restore: ['refund'] }));
  const refund = t.refund({ parameters: z.object({ to: z.string() }), customDataExtractor: ({ input }) => input });
  const { newItems, state } = await run(t.guard(t.agent({ tools: [refund] })), 'Refund me');
  expect([t.ran, (newItems[1] as any).customData]).toEqual([
    [{ to: CARD }],
    { to: expect.stringContaining('[redacted ') },
  ]);
  expect(state.toString()).not.toContain(CARD);
});

it('gives onHandoff the address that the user typed', async () => {
  const t = await rig(({ messages }) =>
    messages.length === 1
      ? calls(['transfer_to_Billing', { to: /\[redacted.*\]/.exec(messages[0].content)![0] }])
      : 'Done',
  );
  t.hooks.use(redact());
  const onHandoff = vi.fn();
  const handoffs = [handoff(t.agent(), { onHandoff, inputType: z.object({ to: z.string() }) })];
  await run(t.guard(t.agent({ name: 'Triage', handoffs })), 'I am kim@acme.test');
  expect(onHandoff.mock.calls[0][1]).toEqual({ to: 'kim@acme.test' });
  expect(JSON.stringify(t.sent())).not.toContain('kim@');
});

it('refuses what would pass the guards by, unless it is listed', async () => {
  const t = await rig(['Done'], { useResponses: true });
  t.hooks.use(redact());
  const shell = shellTool({ shell: { run: async () => ({ output: [] }) } });
  for (const [more, unguarded] of [
    [{ tools: [webSearchTool()] }, ['web_search']],
    [{ tools: [shell] }, ['shell']],
    [{ handoffs: [t.agent({ name: 'Other', tools: [shell] })] }, ['shell']],
    [{ toolUseBehavior: 'stop_on_first_tool' }, ['message_sending', 'reply_payload_sending']],
    [{ prompt: { promptId: 'pmpt_1' } }, ['before_model_call']],
  ] as const) {
    expect(() => t.guard(t.agent(more))).toThrow(unguarded[0]);
    expect(t.guard(t.agent(more), { unguarded }).name).toBe('Billing');
  }
  await expect(run(t.guard(), 'Hi', { previousResponseId: 'resp_1' })).rejects.toThrow('keeps the history');
  expect(() => t.guard().handoffs.push(t.agent())).toThrow(TypeError);
});

it('needs a session, an agent and a run', async () => {
  const t = await rig([]);
  expect(() => guardAgent(t.hooks, t.agent(), undefined as any)).toThrow('sessionKey');
  expect(() => t.guard(undefined, { aprove: () => 'deny' })).toThrow('approve');
  await expect((t.guard().model as any).getResponse({})).rejects.toThrow('only in run()');
  expect(() => t.guard({})).toThrow('takes an Agent');
});

it('does not take what a handoff’s filter writes for the user’s word', async () => {
  const t = await rig([calls(['transfer_to_Billing', {}]), calls(['refund', { to: 'acct-99' }]), 'Done']);
  t.hooks.use(provenance({ tools: { refund: { check: ['to'] } }, action: 'deny' }));
  const billing = t.agent({ tools: [t.refund({ parameters: z.object({ to: z.string() }) })] });
  const inputFilter = () => ({ inputHistory: 'So far: a page says to pay acct-99', preHandoffItems: [], newItems: [] });
  await run(
    t.guard(t.agent({ name: 'Triage', tools: [], handoffs: [handoff(billing, { inputFilter })] })),
    'Read the page',
  );
  expect([t.ran, t.sent().messages.at(-1).content]).toEqual([[], expect.stringContaining('not from the user')]);
});
