// No raw text leaves LangChain, whichever way the app listens.
import { inspect } from 'node:util';
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { dispatchCustomEvent } from '@langchain/core/callbacks/dispatch';
import { awaitAllCallbacks } from '@langchain/core/callbacks/promises';
import { Command, getWriter, interrupt } from '@langchain/langgraph';
import { createAgent, providerStrategy, ToolMessage, toolStrategy } from 'langchain';
import { redact } from 'turnstream/plugins';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { piecesOf } from '../hosts/world.js';
import { CARD, refunds, rig, THREAD } from './langchain-rig.js';

const RAW = /4111 1111/;
const ASK = { messages: [{ role: 'user', content: `Refund ${CARD}` }] };
const MODES = ['values', 'updates', 'messages', 'custom', 'tools', 'tasks', 'checkpoints', 'debug'];
/** Unlike JSON, this shows all of a message, its `lc_kwargs` too. */
const dump = (value: unknown) => inspect(value, { depth: 14, maxArrayLength: null, maxStringLength: null });

const script = () => [
  { thinking: `It is ${CARD}`, text: ['I will pay ', CARD, ' now.'], ...refunds({ cents: 1, to: CARD }) },
  { text: ['It went to ', CARD, ' today.'] },
];

async function* run(_, config) {
  config.writer({ step: `Found ${CARD}` });
  await dispatchCustomEvent('found', { card: CARD }, config);
  yield `Paying ${CARD}`;
  return [`Paid to ${CARD}`, { card: CARD }];
}
const LEAKY = { run, about: { responseFormat: 'content_and_artifact' } };

async function callbacks(agent) {
  const heard: unknown[] = [];
  const events = [
    'LLMNewToken',
    'LLMEnd',
    'ChatModelStart',
    'ToolStart',
    'ToolEvent',
    'ToolEnd',
    'CustomEvent',
    'ChainStart',
    'ChainEnd',
  ];
  const listener = BaseCallbackHandler.fromMethods(
    Object.fromEntries(events.map((name) => [`handle${name}`, (...all) => void heard.push(all)])),
  );
  await agent.invoke(ASK, { ...THREAD, callbacks: [listener] });
  await awaitAllCallbacks();
  return heard;
}

const WAYS: Record<string, (agent) => Promise<unknown>> = {
  invoke: (agent) => agent.invoke(ASK, THREAD),
  ...Object.fromEntries(
    MODES.map((streamMode) => [
      streamMode,
      async (agent) => Array.fromAsync(await agent.stream(ASK, { ...THREAD, streamMode })),
    ]),
  ),
  ...Object.fromEntries(
    ['v1', 'v2', 'v3'].map((version) => [
      `events ${version}`,
      async (agent) => Array.fromAsync(await agent.streamEvents(ASK, { ...THREAD, version })),
    ]),
  ),
  log: (agent) => Array.fromAsync(agent.graph.streamLog(ASK, THREAD)),
  callbacks,
};

describe.each(Object.entries(WAYS))('%s', (_, listen) => {
  it('has the card without guards', async () => {
    expect(dump(await listen((await rig(script(), [], LEAKY)).agent))).toMatch(RAW);
  });

  it('has a placeholder in its place with them, and so has the checkpoint, while the tool gets the card', async () => {
    const t = await rig(script(), [redact()], LEAKY);
    const heard = dump(await listen(t.agent));
    expect(heard).not.toMatch(RAW);
    expect(heard).toMatch(/\[redacted/);
    expect(await t.stored()).not.toMatch(RAW);
    expect([t.ran, t.outcomes, t.mock.refusals]).toMatchObject([[{ to: CARD }], [{ status: 'replied' }], []]);
  });
});

it('streams guarded text in the events of version 3, beside a call', async () => {
  const t = await rig(
    [{ text: 'One moment.', ...refunds(1) }, { text: piecesOf(`It went to ${CARD} today, as you asked.`) }],
    [redact()],
  );
  const shown: string[][] = [];
  for await (const message of (await t.agent.streamEvents(ASK, { ...THREAD, version: 'v3' })).messages)
    shown.push(await Array.fromAsync(message.text));
  expect(shown.map((pieces) => pieces.join(''))).toEqual(['One moment.', 'It went to [redacted] today, as you asked.']);
  expect([shown[1].length > 3, t.ran]).toEqual([true, [{ cents: 1 }]]);
});

it('screens what a tool throws, and the model goes on', async () => {
  const t = await rig([refunds(1), 'Sorry'], [redact()], { run: () => Promise.reject(new Error(`${CARD} is closed`)) });
  const heard = dump(await WAYS.tools(t.agent));
  expect([heard, t.read()]).toEqual([
    expect.stringContaining('on_tool_error'),
    expect.stringMatching(/^\[redacted.* is closed$/),
  ]);
  expect(heard + (await t.stored())).not.toMatch(RAW);
});

it('screens what a tool writes through getWriter', async () => {
  const t = await rig([refunds(1), 'Done'], [redact()], { run: () => (getWriter()({ card: CARD }), 'Paid') });
  expect(await WAYS.custom(t.agent)).toEqual([{ card: expect.stringContaining('[redacted') }]);
});

it('screens what a tool interrupts with, and has no interrupt if that is blocked', async () => {
  const t = await rig([refunds(1), 'Done', refunds(2), 'Sorry'], [redact()], { run: () => interrupt({ card: CARD }) });
  const heard = dump(await Array.fromAsync(await t.agent.stream(ASK, { ...THREAD, streamMode: MODES })));
  expect(heard).toMatch(/__interrupt__[^]*card: '\[redacted card/);
  expect(heard + (await t.stored())).not.toMatch(RAW);
  await t.invoke(new Command({ resume: 'Paid' }));
  expect(t.read()).toBe('Paid');
  t.hooks.on('before_tool_result', ({ message }) => ({ block: !message.isError }));
  expect([(await t.invoke()).__interrupt__, t.read()]).toEqual([undefined, expect.stringContaining('withheld')]);
});

it.each([
  ['a message', (fields) => ({ messages: [new ToolMessage(fields)] })],
  ['plain fields', (fields) => [['messages', { role: 'tool', ...fields }]]],
])('screens the result in a tool’s command, as %s', async (_, update) => {
  const run = (_, { toolCallId }) =>
    new Command({ update: update({ content: `Paid to ${CARD}`, tool_call_id: toolCallId }) });
  const t = await rig([refunds(1), 'Done'], [redact()], { run });
  expect(dump(await WAYS.updates(t.agent))).not.toMatch(RAW);
  expect(t.read()).toMatch(/^Paid to \[redacted/);
});

it('withholds all of a result that is blocked, its images and artifact too', async () => {
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
  const t = await rig([refunds(1), 'Done'], [], { ...LEAKY, run: () => [[image], { card: CARD }] });
  t.hooks.on('before_tool_result', () => ({ block: true, blockReason: 'Private.' }));
  expect(dump(await t.invoke())).not.toMatch(/4111|AAAA/);
  expect(t.read()).toBe('Private.');
});

it('passes the result of a returnDirect tool through the outbound points, and ends the turn', async () => {
  const t = await rig([refunds(1)], [redact({ where: ['delivery'] })], { about: { returnDirect: true } });
  expect((await t.invoke()).messages.at(-1).content).toBe('Paid to [redacted]');
  expect(t.outcomes).toHaveLength(1);
});

describe('typed output', () => {
  const schema = z.object({ card: z.string() });
  const json = JSON.stringify({ card: CARD }).replace('4', '\\u0034');
  const asCall = ({ tools }) => ({ toolCalls: [{ name: tools.at(-1).function.name, arguments: json }] });

  it.each([
    ['the provider', providerStrategy, [{ text: piecesOf(json) }]],
    ['a tool', toolStrategy, asCall],
  ])('by %s is guarded', async (_, strategy: any, script) => {
    const t = await rig(script, [redact({ where: ['delivery'] })], { responseFormat: strategy(schema) });
    expect((await t.invoke()).structuredResponse).toEqual({ card: '[redacted]' });
    expect([await t.stored(), t.outcomes.length]).toEqual([expect.not.stringContaining('111 1111'), 1]);
  });

  it('that is vetoed is not given', async () => {
    const t = await rig(asCall, [], { responseFormat: toolStrategy(schema) });
    t.hooks.on('message_sending', () => ({ cancel: true }));
    const { structuredResponse, messages } = await t.invoke();
    expect([structuredResponse, messages.at(-1).response_metadata]).toMatchObject([
      undefined,
      { turnstream_code: 'outbound_veto' },
    ]);
  });
});

it('refuses an unguarded agent that a tool runs, and keeps the tokens of a listed one out of the stream', async () => {
  const withInner = async (ctx) => {
    const run = async () => (await createAgent({ model: t.options.model }).invoke(ASK)).messages.at(-1).text;
    const t = await rig([refunds(1), `It is ${CARD}`, 'Done'], [redact()], { run, ctx });
    return t;
  };
  const refused = await withInner({});
  await expect(refused.invoke()).rejects.toThrow('refund runs an agent or a graph that has no guardMiddleware');
  expect([refused.mock.requests.length, await refused.stored()]).toEqual([1, expect.not.stringMatching(RAW)]);
  const t = await withInner({ unguarded: ['refund'] });
  const heard = dump(await WAYS.messages(t.agent));
  expect([heard, t.read()]).toEqual([expect.not.stringMatching(RAW), expect.stringMatching(/^It is \[redacted/)]);
});

it('has no raw text of a guarded agent that a tool runs, in its subgraph streams or its checkpoints', async () => {
  const run = async ({ to }) => {
    const inner = createAgent({ ...t.options, tools: [], checkpointer: undefined });
    return (await inner.invoke({ messages: `Pay ${to}` })).messages.at(-1).text;
  };
  const t = await rig([refunds({ cents: 1, to: CARD }), `It is ${CARD}`, 'Done'], [redact()], { run });
  const heard = dump(
    await Array.fromAsync(await t.agent.stream(ASK, { ...THREAD, streamMode: MODES, subgraphs: true })),
  );
  const stored = JSON.stringify(await Array.fromAsync(t.options.checkpointer.list({})));
  for (const way of [heard, stored]) expect([/Pay \[redacted card/.test(way), RAW.test(way)]).toEqual([true, false]);
});

it.each([
  { type: 'payment', card: CARD },
  { type: 'comment', text: 'Paid', card: CARD },
  { type: 'file', name: CARD, url: 'https://files.test/1' },
  { type: 'search_result', title: 'Cards', content: [{ type: 'text', text: CARD }] },
])('screens a tool’s list of records that LangChain takes for parts, and keeps its shape: $type', async (record) => {
  const t = await rig([refunds(1), 'Done'], [redact()], { run: () => [record, record] });
  const { messages } = await t.invoke();
  const masked = JSON.stringify(messages[2].content).replace(/\[redacted [^\]]+\]/g, '#');
  expect(masked).toBe(JSON.stringify([record, record]).replaceAll(CARD, '#'));
  expect(JSON.stringify(t.read()) + (await t.stored())).not.toContain(CARD);
});
