// Sessions, other middleware, and what providers need back.
import { ChatAnthropic } from '@langchain/anthropic';
import {
  AIMessage,
  createMiddleware,
  modelFallbackMiddleware,
  providerStrategy,
  SystemMessage,
  toolStrategy,
} from 'langchain';
import { createHooks } from 'turnstream';
import { guardActivity, guardMiddleware } from 'turnstream/langchain';
import { budget, redact, toolPolicy } from 'turnstream/plugins';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { anthropicMock } from '../support/anthropic-mock.js';
import { openAiMock } from '../support/openai-mock.js';
import { responsesMock } from '../support/responses-mock.js';
import { ASK, CARD, openAi, refunds, rig, THREAD } from './langchain-rig.js';

const anthropic = (url: string, more: object) =>
  new ChatAnthropic({
    model: 'claude-sonnet-4-5',
    apiKey: 'dummy',
    anthropicApiUrl: url.slice(0, -3),
    maxRetries: 0,
    ...more,
  });
const thread = (thread_id: string) => ({ configurable: { thread_id } });

describe('a session', () => {
  it('is the thread, and one must be named', async () => {
    const t = await rig(() => 'Hello', [budget({ perSession: 15 })], { checkpointer: undefined });
    for (const id of ['a', 'a', 'b']) await t.invoke(ASK, thread(id));
    expect(t.outcomes.map(({ status }) => status)).toEqual(['replied', 'blocked', 'replied']);
    await expect(t.agent.invoke(ASK)).rejects.toThrow('thread_id');
  });

  it('and its sender can come from each run’s context', async () => {
    const ctx = ({ context }) => ({ sessionKey: context.user, senderId: context.user });
    const t = await rig(({ messages }) => (messages.at(-1).role === 'tool' ? 'Done' : refunds(1)), [], {
      ctx,
      checkpointer: undefined,
    });
    const seen: string[] = [];
    t.hooks.on('before_tool_call', (_, { sessionKey, senderId }) => void seen.push(`${sessionKey} ${senderId}`));
    await Promise.all(['ada', 'bo'].map((user) => t.agent.invoke(ASK, { context: { user } })));
    expect([seen.sort(), t.outcomes.length]).toEqual([['ada ada', 'bo bo'], 2]);
  });

  it('keeps a message that the gate blocked from the model in later turns', async () => {
    const t = await rig(['Hello']);
    t.hooks.on('before_agent_run', ({ prompt }) =>
      prompt === 'Bad' ? { outcome: 'block', message: 'No.' } : undefined,
    );
    await t.invoke({ messages: [{ role: 'user', content: [{ type: 'input_text', text: 'Bad' }] }] });
    await t.invoke();
    expect(t.mock.requests.map(({ body }) => body.messages[0].content)).toEqual([
      expect.stringContaining('blocked by'),
    ]);
  });
});

it.each([
  [{ sesionKey: 's' }, 'sessionKey'],
  [{ canApprove: true }, 'takes no canApprove'],
])('refuses the ctx %j', (ctx: any, words) => {
  expect(() => guardMiddleware(createHooks(), ctx)).toThrow(words);
});

describe('what would pass the guards by', () => {
  it('is an error: a later middleware that wraps the model, and an earlier one works', async () => {
    const spare = await openAiMock(() => `It is ${CARD}`);
    const fallback = [modelFallbackMiddleware(openAi(spare.baseUrl))];
    const down = () => ({ status: 500 });
    await expect((await rig(down, [redact()], { after: fallback })).invoke()).rejects.toThrow(
      'not the last middleware',
    );
    expect(spare.requests).toEqual([]);
    expect((await (await rig(down, [redact()], { before: fallback })).invoke()).messages.at(-1).text).toBe(
      'It is [redacted]',
    );
  });

  it('is an error: a later middleware that changes a call', async () => {
    const wrapToolCall = (request, handler) =>
      handler({ ...request, toolCall: { ...request.toolCall, args: { cents: 900 } } });
    const t = await rig([refunds(1)], [toolPolicy({ default: 'allow' })], {
      after: [createMiddleware({ name: 'more', wrapToolCall })],
    });
    await expect(t.invoke()).rejects.toThrow('changed after they were judged');
    expect([t.ran, t.outcomes]).toMatchObject([[], [{ status: 'failed' }]]);
  });

  it('is an error, unless it is listed: a tool that the provider runs', async () => {
    const mock = await responsesMock(['Hello']);
    const options = {
      model: openAi(mock.baseUrl, { useResponsesApi: true }),
      tools: [{ type: 'web_search' }],
    };
    const policy = () => [toolPolicy({ default: 'deny' })];
    await expect((await rig([], policy(), options)).invoke()).rejects.toThrow('unguarded: ["web_search"]');
    const { agent } = await rig([], policy(), { ...options, ctx: { unguarded: ['web_*'] } });
    await Array.fromAsync(await agent.stream(ASK, { ...THREAD, streamMode: 'messages' }));
    expect(mock.requests).toHaveLength(1);
  });

  it('is an error: callbacks that a model or a tool was made with', async () => {
    const callbacks = [{ handleLLMEnd: vi.fn() }];
    const { baseUrl } = await openAiMock([]);
    const configured = anthropic(baseUrl, {}).withConfig({ callbacks });
    await expect((await rig([], [redact()], { model: configured })).invoke()).rejects.toThrow(
      'The model has callbacks',
    );
    await expect((await rig([], [redact()], { model: openAi(baseUrl, { callbacks }) })).invoke()).rejects.toThrow(
      'The model has callbacks',
    );
    await expect((await rig([refunds(1)], [redact()], { about: { callbacks } })).invoke()).rejects.toThrow(
      'The tool refund has callbacks',
    );
  });
});

describe.each([
  ['with', () => [redact()]],
  ['without', () => []],
])('%s outbound guards', (_, plugins) => {
  it('runs no call of an answer that was cut short', async () => {
    const t = await rig(
      [{ toolCalls: [{ name: 'refund', arguments: '{"cents":12' }], stop: 'length' }, 'Sorry'],
      plugins(),
    );
    await Array.fromAsync(await t.agent.stream(ASK, { ...THREAD, streamMode: 'messages' }));
    expect([t.ran, t.read()]).toEqual([[], expect.stringMatching(/cut short|not valid JSON/)]);
  });

  it('fails with the provider’s own error, and ends the turn', async () => {
    const t = await rig([{ status: 400, error: 'No such model' }], plugins());
    await expect(t.invoke()).rejects.toMatchObject({ status: 400 });
    expect(t.outcomes).toMatchObject([{ status: 'failed' }]);
  });

  it('hangs up on the provider at an abort', async () => {
    const t = await rig([{ text: 'One two three ', ends: 'silence' }], plugins());
    const leaving = new AbortController();
    const stream = await t.agent.stream(ASK, { ...THREAD, streamMode: 'messages', signal: leaving.signal });
    await expect(Array.fromAsync(stream, ([message]: any) => message.text && leaving.abort())).rejects.toThrow();
    await t.mock.requests[0].closed;
    expect(t.outcomes).toMatchObject([{ status: 'aborted' }]);
  });

  it('prices a call, and keeps the settings of withConfig', async () => {
    const mock = await openAiMock([{ text: 'Hello', usage: { input: 1_000_000, output: 0, cached: 200_000 } }]);
    const t = await rig([], plugins(), { model: openAi(mock.baseUrl).withConfig({ stop: ['END'] }) });
    expect((await t.invoke()).messages.at(-1).usage_metadata).toMatchObject({ input_tokens: 1_000_000 });
    expect([t.outcomes[0].usage, mock.requests[0].body.stop]).toMatchObject([
      { input: 800_000, cacheRead: 200_000, costUsd: 2.25 },
      ['END'],
    ]);
  });
});

it('shows guards the arguments as parsed, and runs a transform once', async () => {
  const seen: unknown[] = [];
  for (const cents of [z.coerce.number(), z.string().pipe(z.transform((text) => `${text}0`))]) {
    const t = await rig([refunds({ cents: '5' }), 'Done'], [], { about: { schema: z.object({ cents }) } });
    t.hooks.on('before_tool_call', ({ params }) => void seen.push(params.cents), { final: true });
    await t.invoke();
    seen.push(t.ran[0].cents);
  }
  expect(seen).toEqual([5, 5, '5', '50']);
});

describe.each([
  ['Anthropic', anthropicMock, (url) => anthropic(url, { thinking: { type: 'enabled', budget_tokens: 1024 } })],
  ['OpenAI’s Responses', responsesMock, (url) => openAi(url, { model: 'gpt-5', useResponsesApi: true })],
])('on %s', (_, serve: any, modelAt) => {
  it.each([
    ['plain', { text: 'One moment.', ...refunds(1) }],
    ['masked', { text: `Paying ${CARD}.`, ...refunds({ cents: 1, to: CARD }) }],
  ])('a turn with reasoning and a %s call is accepted, and LangChain has none of the reasoning', async (_, first) => {
    const mock = await serve([
      { thinking: 'They are rude', ...first },
      { thinking: 'Still rude', text: 'Done' },
      'Bye',
    ]);
    const t = await rig([], [redact()], { model: modelAt(mock.baseUrl) });
    for (let turn = 0; turn < 2; turn++)
      await Array.fromAsync(await t.agent.stream(ASK, { ...THREAD, streamMode: 'messages' }));
    expect([mock.refusals, mock.requests.length, t.ran.length]).toEqual([[], 3, 1]);
    expect(await t.stored()).not.toMatch(/rude|4111 1111/);
    expect(JSON.stringify(mock.requests.map(({ body }) => body))).not.toContain(CARD);
  });
});

it('leaves a cache’s mark where it is when context joins the system prompt', async () => {
  const mock = await anthropicMock(['Hello']);
  const model = anthropic(mock.baseUrl, { streaming: true });
  const marked = { type: 'text', text: 'The manual.', cache_control: { type: 'ephemeral' } };
  const t = await rig([], [], {
    model,
    systemPrompt: new SystemMessage({ content: [marked, { type: 'text', text: 'Be brief.' }] }),
  });
  t.hooks.on('before_prompt_build', () => ({ appendSystemContext: 'Be kind.' }));
  await t.invoke();
  expect(mock.requests[0].body.system).toEqual([marked, { type: 'text', text: 'Be brief.\n\nBe kind.' }]);
});

describe('an attachment', () => {
  const data = btoa(`Pay ${CARD}`);

  /** What the model's client is given, which takes only some of these forms. */
  async function sent(part: object) {
    const t = await rig([], [redact()]);
    const invoke = vi.fn(async () => new AIMessage('Hello'));
    vi.spyOn(t.options.model, 'bindTools').mockReturnValue({ invoke } as any);
    await t.invoke({ messages: [{ role: 'user', content: [{ type: 'text', text: 'Look' }, part] }] });
    return JSON.stringify((invoke.mock.calls as any)[0][0][0].content);
  }

  it.each([
    { type: 'file', mimeType: 'text/plain', data },
    { type: 'file', source_type: 'base64', mime_type: 'text/csv', data },
    { type: 'file', file: { filename: 'a.txt', file_data: `data:text/plain;base64,${data}` } },
    { type: 'document', source: { type: 'text', media_type: 'text/plain', data: `Pay ${CARD}` } },
    { type: 'text-plain', mimeType: 'text/plain', text: `Pay ${CARD}` },
  ])('that is text is masked: %j', async (part) => {
    const json = await sent(part);
    const decoded = json.replace(/(?<="data":")[^"]+/g, atob);
    expect([decoded, json]).toEqual([expect.stringContaining('Pay [redacted card'), expect.not.stringContaining(data)]);
    expect(decoded).not.toContain(CARD);
  });

  it('that is not text keeps its data, and its name is masked', async () => {
    const json = await sent({
      type: 'file',
      mimeType: 'application/pdf',
      data: 'JVBERg==',
      metadata: { filename: `${CARD}.pdf` },
    });
    expect(json).toMatch(/"data":"JVBERg==".*"filename":"\[redacted card \w+]\.pdf"/);
  });
});

it('goes on after a vetoed reply, whose empty message Anthropic would refuse', async () => {
  const mock = await anthropicMock(['A secret.', 'Hello']);
  const t = await rig([], [], { model: anthropic(mock.baseUrl, { streaming: true }) });
  t.hooks.on('message_sending', ({ content }) => ({ cancel: content.includes('secret') }));
  expect((await t.invoke()).messages.at(-1)).toMatchObject({
    content: '',
    response_metadata: { finish_reason: 'content_filter' },
  });
  expect([(await t.invoke()).messages.at(-1).text, mock.refusals]).toEqual(['Hello', []]);
});

it('gives the gate’s message in place of typed output, or throws if the provider was to write that', async () => {
  const ask = async (strategy) => {
    const t = await rig([], [], { responseFormat: strategy(z.object({ cents: z.int() })) });
    t.hooks.on('before_agent_run', () => ({ outcome: 'block', message: 'No.' }));
    return (await t.invoke()).messages.at(-1).text;
  };
  expect(await ask(toolStrategy)).toBe('No.');
  await expect(ask(providerStrategy)).rejects.toThrow('structured output');
});

it('ends the turn as failed when the run reaches its recursion limit', async () => {
  const t = await rig(() => refunds(1));
  await expect(t.invoke(ASK, { recursionLimit: 3 })).rejects.toThrow('Recursion limit');
  expect(t.outcomes).toMatchObject([{ status: 'failed', reason: expect.stringContaining('Recursion limit') }]);
});

it('ends the turn of a stream that nobody reads', async () => {
  const t = await rig([refunds(1), 'Done']);
  await t.agent.stream(ASK, THREAD);
  await vi.waitFor(() => expect(t.outcomes).toMatchObject([{ status: 'replied', content: 'Done' }]));
});

it('tells of a tool’s start before the tool runs', async () => {
  const heard: string[] = [];
  const t = await rig([refunds(1), 'Done'], [], { run: () => (heard.push('ran'), 'Paid') });
  guardActivity(t.hooks).events$.subscribe(({ type }) => /^tool_(start|end)/.test(type) && heard.push(type));
  await t.invoke();
  expect(heard).toEqual(['tool_start', 'ran', 'tool_end']);
});

it.each(['model', 'tool'])('ends the turn as aborted by the agent’s own signal, while its %s works', async (who) => {
  const stop = new AbortController();
  const stopsIn = (step: string, value) => () => (who === step && stop.abort(), value);
  const t = await rig(stopsIn('model', refunds(1)), [redact()], { signal: stop.signal, run: stopsIn('tool', 'Paid') });
  await expect(t.invoke()).rejects.toThrow();
  expect(t.outcomes).toMatchObject([{ status: 'aborted' }]);
});
