import { APICallError } from '@ai-sdk/provider';
import { createHooks } from 'turnstream';
import { guardModel } from 'turnstream/ai-sdk';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { app, byHand, call, CARD, eventsOf, FUNCTIONS, PAIR, STREAMS, VERSIONS, WAYS } from './rig.js';

const ORDER = [
  ...['agent_turn_prepare', 'before_agent_start', 'before_prompt_build', 'before_agent_run', 'llm_input'],
  ...['model_call_started', 'model_call_ended', 'before_tool_call', 'before_tool_result', 'after_tool_call'],
  ...['model_call_started', 'model_call_ended', 'reply_payload_sending', 'message_sending', 'message_sent'],
  ...['llm_output', 'agent_end'],
];

const refusal = (statusCode: number) =>
  new APICallError({
    message: 'No',
    url: '',
    requestBodyValues: {},
    statusCode,
    responseHeaders: { 'retry-after-ms': '0' },
  });

describe.each(WAYS)('guardModel in $way of version $version', (way) => {
  it('fires each point once, in order, in one run, and traces each handler', async () => {
    const ctx = { sessionKey: 'ada', senderId: 'u1', locals: { plan: 'free' } };
    const t = app(way, [call(), 'Done'], { ctx });
    const handlers = [...new Set(ORDER)].map((point) => t.spy(point));
    const traces = [];
    t.hooks.trace$.subscribe((trace) => traces.push(trace));
    expect((await t.run()).text).toBe('Done');
    expect(traces.map(({ hook }) => hook)).toEqual(ORDER);
    const { runId } = t.told('turn_start')[0];
    expect(handlers.flatMap(({ mock }) => mock.calls.map(([, told]) => told))).toMatchObject(
      ORDER.map(() => ({ ...ctx, runId })),
    );
    expect(t.logger).toMatchObject({ warnings: [], errors: [] });
  });
});

describe.each(FUNCTIONS)('a request in $way of version $version', (way) => {
  it('sends injected context at every step, and leaves it out of the history', async () => {
    const t = app(way, [call(), 'Done']);
    const build = t.spy('before_prompt_build', { prependContext: 'Gold member.', appendSystemContext: 'No puns.' });
    const system = way.version === 6 ? 'system' : 'instructions';
    const { messages } = await t.run({ [system]: 'Be brief.' });
    const start = [{ content: 'Be brief.\n\nNo puns.' }, { content: [{ text: 'Gold member.\n\nRefund me' }] }];
    expect(t.requests().map(({ prompt }) => prompt.slice(0, 2))).toMatchObject([start, start]);
    expect(eventsOf(build)).toEqual([{ prompt: 'Refund me', messages: [] }]);
    expect(JSON.stringify(messages)).not.toContain('Gold');
  });

  it("answers with the gate's message, and asks no model", async () => {
    const t = app(way, []);
    t.spy('before_agent_run', { outcome: 'block', reason: 'On the list', message: 'Not today.' });
    const end = t.spy('agent_end');
    const answer = await t.run();
    expect(answer).toMatchObject({ text: 'Not today.', finishReason: 'content-filter' });
    expect(answer.everything).not.toContain('On the list');
    expect(t.requests()).toEqual([]);
    expect(eventsOf(end)).toMatchObject([{ success: false, error: 'On the list' }]);
  });

  it('tells the usage of each call, and of all', async () => {
    const t = app(way, [call(), 'Done']);
    const [ended, output] = [t.spy('model_call_ended'), t.spy('llm_output')];
    const { result } = await t.run();
    expect(eventsOf(ended)).toMatchObject([{ usage: { input: 10, output: 5 } }, { usage: { total: 15 } }]);
    expect(eventsOf(output)).toMatchObject([{ assistantTexts: ['Done'], usage: { total: 30 } }]);
    expect(await result.totalUsage).toMatchObject({ totalTokens: 30 });
  });
});

describe.each(PAIR)('a turn in $way of version $version', (way) => {
  it('sends and gives what it would without the guards, if there are no handlers', async () => {
    const script = [[{ type: 'reasoning', text: 'Hm', providerMetadata: { a: { b: 1 } } }, 'Wait', call()], 'Done'];
    const [t, bare] = [app(way, script), app(way, script)];
    const [guarded, plain] = [await t.run(), await bare.run({ model: bare.model, tools: bare.tools })];
    expect(guarded.messages).toEqual(plain.messages);
    expect(t.parts.map(({ type }) => type)).toEqual(bare.parts.map(({ type }) => type));
    expect(t.requests().map(({ prompt }) => prompt)).toEqual(bare.requests().map(({ prompt }) => prompt));
  });

  it('is blocked by a gate that fails', async () => {
    const t = app(way, []);
    t.spy('before_agent_run', () => Promise.reject(new Error('Down')));
    expect((await t.run()).finishReason).toBe('content-filter');
    expect(t.requests()).toEqual([]);
  });

  it('keeps a blocked message from the model when the client sends it again as history', async () => {
    const t = app(way, ['Hello']);
    t.spy('before_agent_run', ({ prompt }) => (prompt === CARD ? { outcome: 'block' } : undefined), {
      pluginId: 'pci',
    });
    await t.run({ prompt: CARD });
    await t.run({ messages: [CARD, 'Hi'].map((content) => ({ role: 'user', content })) });
    expect(t.requests()[0].prompt.map(({ content }) => content[0].text)).toEqual([
      '[A message could not be sent: it was blocked by pci.]',
      'Hi',
    ]);
  });

  it('neither offers nor runs a tool that toolsAllow leaves out', async () => {
    const t = app(way, [call(), 'Sorry']);
    t.spy('before_prompt_build', { toolsAllow: ['lookup'] });
    expect((await t.run()).text).toBe('Sorry');
    expect(t.requests()[0].tools).toBeUndefined();
    expect(t.ran()).toEqual([]);
  });

  it('goes on over a retry', async () => {
    const t = app(way, [refusal(529), call(), refusal(529), 'Done']);
    const [gate, ended, end] = ['before_agent_run', 'model_call_ended', 'agent_end'].map((point) => t.spy(point));
    expect((await t.run()).text).toBe('Done');
    expect(gate).toHaveBeenCalledOnce();
    expect(eventsOf(ended).map(({ outcome }) => outcome)).toEqual(['error', 'completed', 'error', 'completed']);
    expect(eventsOf(end)).toMatchObject([{ success: true }]);
  });

  it("fails with the provider's own error", async () => {
    const error = refusal(401);
    const t = app(way, [error]);
    const end = t.spy('agent_end');
    await expect(t.run()).rejects.toBe(error);
    expect(eventsOf(end)).toMatchObject([{ success: false, error: 'No' }]);
  });

  it('asks nobody if it is aborted already', async () => {
    const t = app(way, ['Hello']);
    await expect(t.run({ abortSignal: AbortSignal.abort() })).rejects.toThrow(/abort/);
    expect(t.requests()).toEqual([]);
    expect(t.activity.load().running).toBe(0);
  });

  it('goes on with another guarded model from prepareStep', async () => {
    const t = app(way, [call(), 'Done']);
    const gate = t.spy('before_agent_run');
    const ctx = { sessionKey: 's' };
    await t.run({ ctx, prepareStep: () => ({ model: guardModel(t.hooks, t.model, ctx) }) });
    expect(gate).toHaveBeenCalledOnce();
  });

  it('does not go on for another request, which has to pass the gate', async () => {
    const t = app(way, [call(), 'Done']);
    t.spy('before_agent_run', ({ senderId }) => (senderId === 'eve' ? { outcome: 'block' } : undefined));
    const { messages } = await t.run({ stopWhen: way.sdk.stepCountIs(1) });
    const history = [{ role: 'user', content: 'Refund me' }, ...messages];
    const answer = await t.run({ messages: history, ctx: { sessionKey: 's', senderId: 'eve' } });
    expect(answer.finishReason).toBe('content-filter');
  });

  it.each([
    ['before', (known) => [{ role: 'user', content: CARD }, ...known]],
    ['after', (known) => [...known, { role: 'user', content: CARD }]],
  ])('does not go on with a new user message %s its own, though the ctx is the same', async (_, history) => {
    const t = app(way, [call(), 'Done']);
    t.spy('before_agent_run', (event) => ({ outcome: JSON.stringify(event).includes(CARD) ? 'block' : 'pass' }));
    const ctx = { sessionKey: 's' };
    const { messages } = await t.run({ ctx, stopWhen: way.sdk.stepCountIs(1) });
    const answer = await t.run({ ctx, messages: history([{ role: 'user', content: 'Refund me' }, ...messages]) });
    expect(answer.finishReason).toBe('content-filter');
  });

  it('goes on where prepareStep drops older messages', async () => {
    const t = app(way, [call(), 'Done']);
    const gate = t.spy('before_agent_run');
    await t.run({
      messages: ['Hello', 'Refund me'].map((content) => ({ role: 'user', content })),
      prepareStep: ({ messages }) => ({ messages: messages.slice(-3) }),
    });
    expect(JSON.stringify(t.requests()[1].prompt)).not.toContain('Hello');
    expect(gate).toHaveBeenCalledOnce();
  });

  it('that waits for a next step keeps no process alive', async () => {
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    await app(way, [call()]).run({ stopWhen: way.sdk.stepCountIs(1) });
    const at = timers.mock.calls.findLastIndex(([, ms]) => ms === 65_000);
    expect(timers.mock.results[at].value.hasRef()).toBe(false);
  });

  it('is kept apart from others that run at once, with the same ctx and call id', async () => {
    const t = app(way, ({ prompt }) => (prompt.length === 1 ? call() : prompt[0].content[0].text));
    t.spy('before_prompt_build', ({ prompt }) => ({ appendContext: prompt.toUpperCase() }));
    const after = t.spy('after_tool_call');
    const ctx = { sessionKey: 's' };
    const answers = await Promise.all(['a', 'b', 'a'].map((prompt) => t.run({ prompt, ctx })));
    expect(answers.map(({ text }) => text)).toEqual(['a\n\nA', 'b\n\nB', 'a\n\nA']);
    expect(t.told('turn_end').map(({ usage }) => usage.total)).toEqual([30, 30, 30]);
    expect(new Set(after.mock.calls.map(([, { runId }]) => runId)).size).toBe(3);
  });

  it.each(['time', 'flush'])('that stopWhen cuts short is ended by %s', async (by) => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const t = app(way, [call()]);
    const end = t.spy('agent_end');
    await t.run({ stopWhen: way.sdk.stepCountIs(1) });
    expect(t.activity.load()).toMatchObject({ running: 1, sessions: 1 });
    await (by === 'time' ? vi.advanceTimersByTimeAsync(660_000) : t.activity.flush());
    expect(eventsOf(end)).toMatchObject([{ success: true }]);
    expect(t.activity.load().running).toBe(0);
  });

  it('outlasts a tool that takes an hour', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const execute = async () => void (await vi.advanceTimersByTimeAsync(3_600_000));
    const t = app(way, [call(), 'Done'], { refund: { execute } });
    await t.run();
    expect(t.told('tool_end')).toMatchObject([{ status: 'ok' }]);
    expect(t.told('turn_start')).toHaveLength(1);
  });
});

describe.each(STREAMS)('a stream of version $version', (way) => {
  it("cancels the provider's when it is aborted, and ends what has started", async () => {
    const hand = byHand();
    const stop = new AbortController();
    const t = app(way, [hand.answer]);
    const [ended, end] = [t.spy('model_call_ended'), t.spy('agent_end')];
    const running = t.run({ abortSignal: stop.signal });
    hand.write('Hello');
    await vi.waitUntil(t.shown, 60_000);
    stop.abort();
    await expect(running).rejects.toThrow(/abort/);
    expect(hand.cancel).toHaveBeenCalledOnce();
    expect(eventsOf(ended)).toMatchObject([{ failureKind: 'aborted' }]);
    expect(eventsOf(end)).toMatchObject([{ success: false }]);
  });
});

describe.each(VERSIONS)('guardModel, given a model of version $version', ({ Mock }) => {
  it('keeps its names', () => {
    const model = new Mock({ provider: 'acme.chat', modelId: 'big' });
    const { specificationVersion } = model;
    expect(guardModel(createHooks(), model, { sessionKey: 's' })).toMatchObject({
      specificationVersion,
      provider: 'acme.chat',
      modelId: 'big',
    });
  });

  it('refuses to guard it twice with the same hooks', () => {
    const hooks = createHooks();
    const ctx = { sessionKey: 's' };
    expect(() => guardModel(hooks, guardModel(hooks, new Mock(), ctx), ctx)).toThrow('is behind these hooks already');
  });
});

it("refuses a model's name, and says what to give", () => {
  expect(() => guardModel(createHooks(), 'openai/gpt-5' as never)).toThrow("gateway('openai/gpt-5'), not string");
});
