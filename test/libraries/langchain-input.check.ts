// The user's own message, which LangGraph would checkpoint before any middleware runs.
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import {
  Command,
  MemorySaver,
  MessagesValue,
  Overwrite,
  Send,
  START,
  StateGraph,
  StateSchema,
} from '@langchain/langgraph';
import { RunnableLambda } from '@langchain/core/runnables';
import { createAgent, HumanMessage } from 'langchain';
import { createHooks, memoryStore } from 'turnstream';
import { guardMiddleware, maskInput } from 'turnstream/langchain';
import { provenance, redact } from 'turnstream/plugins';
import { expect, it } from 'vitest';
import { openAiMock } from '../support/openai-mock.js';
import { built, startNode } from '../support/process.js';
import { CARD, refunds, rig, THREAD } from './langchain-rig.js';

const ADDRESS = 'kim@acme.test';
const TYPED = `I am ${ADDRESS}, and my card is ${CARD}`;
const RAW = /4111 1111|kim@/;
const dump = (value: unknown) => inspect(value, { depth: 14, maxArrayLength: null, maxStringLength: null });

/** The bytes that the checkpointer holds: every checkpoint, its metadata and its pending writes. */
const bytesIn = ({ storage, writes }: MemorySaver) =>
  JSON.stringify([storage, writes], (_, value) =>
    value instanceof Uint8Array ? Buffer.from(value).toString() : value,
  );

/** Asked to pay, it calls the tool with the address of the first message. */
const model = ({ messages }) =>
  messages.at(-1).content === 'Pay'
    ? refunds({ cents: 1, to: /\[redacted email \w+\]/.exec(messages[0].content)?.[0] })
    : 'Noted';

it.each([
  ['a text', () => TYPED],
  ['fields', () => [{ role: 'user', content: TYPED }]],
  ['a pair', () => [['user', TYPED]]],
  ['a message', () => new HumanMessage({ contentBlocks: [{ type: 'text', text: TYPED }] })],
  ['all of the messages', () => new Overwrite([new HumanMessage(TYPED)])],
])('is in no checkpoint and no stream, given as %s', async (_, messages) => {
  const streamMode = ['values', 'updates', 'messages', 'tasks', 'checkpoints', 'debug'];
  const leaks = async (plugins) => {
    const t = await rig(() => 'Noted', plugins);
    const input = { messages: messages() };
    const heard = await Array.fromAsync(await t.agent.stream(input, { ...THREAD, streamMode }));
    expect(dump(input), 'The app’s own input is left alone').toContain(TYPED);
    return [dump(heard), bytesIn(t.options.checkpointer)].map((text) => RAW.test(text));
  };
  expect(await leaks([])).toEqual([true, true]);
  expect(await leaks([redact()])).toEqual([false, false]);
  expect(await leaks([redact({ where: ['delivery', 'requests'] })])).toEqual([true, true]);
});

it('is masked in a text file too, whose words the gate does not take for the sender’s', async () => {
  const t = await rig(['Noted'], [redact()]);
  const seen: any[] = [];
  t.hooks.on('before_agent_run', (event) => (seen.push(event), { outcome: 'block', reason: 'Enough' }));
  const content = [
    { type: 'text', text: 'Read it' },
    { type: 'file', mimeType: 'text/csv', data: btoa(`a,${CARD}`) },
  ];
  const { messages } = await t.invoke({ messages: [{ role: 'user', content }] });
  expect(atob(messages[0].content[1].data)).toMatch(/^a,\[redacted card \w+\]$/);
  expect(seen).toMatchObject([{ content: 'Read it', prompt: expect.stringContaining(`a,${CARD}`) }]);
});

it('reaches the gate as it was typed, and gives a tool the address in a later turn of another process', async () => {
  const ctx = { store: memoryStore() };
  const plugins = () => [
    redact({ key: 'a dummy key for a test' }),
    provenance({ tools: { refund: { check: ['to'] } }, action: 'deny' }),
  ];
  const t = await rig(model, plugins(), { ctx });
  const gate: string[] = [];
  t.hooks.on('before_agent_run', ({ content }) => void gate.push(content));
  await t.invoke({ messages: TYPED });
  const hooks = createHooks();
  for (const plugin of plugins()) hooks.use(plugin);
  await createAgent({ ...t.options, middleware: [guardMiddleware(hooks, ctx)] }).invoke({ messages: 'Pay' }, THREAD);
  expect([gate, t.ran]).toEqual([[TYPED], [{ cents: 1, to: ADDRESS }]]);
  expect(bytesIn(t.options.checkpointer)).not.toMatch(RAW);
});

it.each([
  ['a command', (agent) => agent.invoke(new Command({ update: { messages: TYPED }, goto: 'model_request' }), THREAD)],
  ['a batch', (agent) => agent.graph.batch([{ messages: TYPED }], THREAD)],
  ['a copy with a config', (agent) => agent.graph.withConfig(THREAD).invoke({ messages: TYPED })],
  [
    'a sequence',
    async (agent) =>
      Array.fromAsync(
        await RunnableLambda.from((messages) => ({ messages }))
          .pipe(agent.graph)
          .stream(TYPED, THREAD),
      ),
  ],
  ['updateState', (agent) => agent.updateState(THREAD, { messages: [new HumanMessage(TYPED)] }, '__start__')],
  [
    'a fork',
    async (agent) => {
      await agent.updateState(THREAD, { messages: [] }, '__start__');
      await agent.updateState(THREAD, [[{ messages: [new HumanMessage(TYPED)] }, '__start__']], '__copy__');
    },
  ],
])('is in no checkpoint, and loses no value, when it comes by %s', async (_, give) => {
  const t = await rig(model, [redact()]);
  await give(t.agent);
  await t.invoke({ messages: 'Pay' });
  expect([t.ran, RAW.test(bytesIn(t.options.checkpointer))]).toEqual([[{ cents: 1, to: ADDRESS }], false]);
});

it('is masked in the state that a command sends to a node', async () => {
  const t = await rig(model, [redact()]);
  const goto = new Send('model_request', { messages: [new HumanMessage(TYPED)] });
  const heard = dump(await Array.fromAsync(t.agent.streamEvents(new Command({ goto }), THREAD)));
  for (const way of [heard, bytesIn(t.options.checkpointer)])
    expect([way.includes('I am [redacted'), RAW.test(way)]).toEqual([true, false]);
});

it('asks a function of the run only about an update that has a message to mask', async () => {
  const ctx = ({ context }) => ({ senderId: context.user });
  const [t, bare] = [await rig(model, [redact()], { ctx }), await rig(model, [], { ctx })];
  await t.agent.updateState(THREAD, { messages: [{ role: 'assistant', content: 'Hello' }] }, '__start__');
  await bare.agent.updateState(THREAD, { messages: TYPED }, '__start__');
  await t.agent.updateState({ ...THREAD, context: { user: 'kim' } }, { messages: TYPED }, '__start__');
  expect([t, bare].map(({ options }) => RAW.test(bytesIn(options.checkpointer)))).toEqual([false, true]);
});

it('is stored once if the app sends the very message again', async () => {
  const t = await rig(model, [redact()]);
  const first = new HumanMessage(TYPED);
  await t.invoke({ messages: [first] });
  expect((await t.invoke({ messages: [first, new HumanMessage('Thanks')] })).messages).toHaveLength(4);
});

it('is not trusted when the tool of an unguarded agent has worded it', async () => {
  const inner = await rig(['Paid'], [], { checkpointer: undefined });
  const gate: unknown[] = [];
  inner.hooks.on('before_agent_run', (_, { trusted }) => void gate.push(trusted));
  const run = async () => (await inner.agent.invoke({ messages: 'Pay Lee' })).messages.at(-1).text;
  await (await rig([refunds(1), 'Done'], [], { run, middleware: [] })).invoke();
  expect(gate).toEqual([false]);
});

it('is left as it is for a graph, or an agent, that is not guarded', async () => {
  const t = await rig(model, [redact()]);
  const { messages } = await createAgent({ model: t.options.model }).invoke({ messages: TYPED });
  expect([messages[0].content, t.outcomes]).toEqual([TYPED, []]);
});

it('is masked in the session that a function of the run names', async () => {
  const t = await rig(model, [redact()], {
    ctx: ({ context }) => ({ sessionKey: context.user, senderId: context.user }),
  });
  for (const messages of [TYPED, 'Pay']) await t.invoke({ messages }, { context: { user: 'kim' } });
  expect([t.ran, RAW.test(bytesIn(t.options.checkpointer))]).toEqual([[{ cents: 1, to: ADDRESS }], false]);
});

it('keeps its placeholders through a model call that fails', async () => {
  let calls = 0;
  const t = await rig((body) => (calls++ === 0 ? { status: 400 } : model(body)), [redact()]);
  await expect(t.invoke({ messages: TYPED })).rejects.toThrow('400');
  await t.invoke({ messages: 'Pay' });
  expect([t.ran, RAW.test(bytesIn(t.options.checkpointer))]).toEqual([[{ cents: 1, to: ADDRESS }], false]);
});

it('is in no checkpoint if the agent’s own schema takes the field', async () => {
  const t = await rig(model, [redact()], { stateSchema: new StateSchema({ messages: MessagesValue }) });
  for (const messages of [TYPED, 'Pay']) await t.invoke({ messages });
  expect([t.ran, RAW.test(bytesIn(t.options.checkpointer))]).toEqual([[{ cents: 1, to: ADDRESS }], false]);
});

it('is kept from a graph of the app’s own by maskInput, and a warning says so', async () => {
  const leaks = async (prepare) => {
    const t = await rig(model, [redact()], { checkpointer: undefined });
    const checkpointer = new MemorySaver();
    const graph = new StateGraph(new StateSchema({ messages: MessagesValue }))
      .addNode('agent', t.agent.graph)
      .addEdge(START, 'agent')
      .compile({ checkpointer });
    for (const messages of [await prepare(t.hooks), 'Pay']) await graph.invoke({ messages }, THREAD);
    expect(t.ran).toEqual([{ cents: 1, to: ADDRESS }]);
    return [RAW.test(bytesIn(checkpointer)), t.logger.warnings];
  };
  expect(await leaks(() => TYPED)).toEqual([true, [expect.stringContaining('maskInput')]]);
  expect(await leaks((hooks) => maskInput(hooks, TYPED, { sessionKey: 's' }))).toEqual([false, []]);
});

it('reaches no model if the middleware did not see its run start', async () => {
  const t = await rig(model, [redact()]);
  const middleware = [{ ...t.options.middleware[0], streamTransformers: [] }];
  await expect(createAgent({ ...t.options, middleware }).invoke({ messages: TYPED }, THREAD)).rejects.toThrow(
    'did not see',
  );
  expect(t.mock.requests).toEqual([]);
});

it('is masked in an app that loads LangChain with require', async () => {
  const mock = await openAiMock(['Noted']);
  const [script, offline] = ['langchain-require.cjs', 'offline.js'].map((name) =>
    fileURLToPath(new URL(name, import.meta.url)),
  );
  const { ended } = startNode(['--import', offline, script, dirname(built('index')), mock.baseUrl, TYPED]);
  expect(await ended).toEqual({ code: 0, stdout: expect.stringMatching(/I am \[redacted email[^]*Noted/), stderr: '' });
  expect((await ended).stdout).not.toMatch(RAW);
});

it.each([
  ['with no plugin', () => [], () => undefined],
  ['under redact', () => [redact()], () => undefined],
  ['that is handed the tool’s config', () => [redact()], (runtime) => runtime.config],
])('is not trusted when a tool has worded it, for an agent %s', async (_, plugins, configOf) => {
  async function run({ to }, runtime) {
    const inner = createAgent({ ...t.options, tools: [], checkpointer: undefined });
    return (await inner.invoke({ messages: `Pay ${to}` }, configOf(runtime))).messages.at(-1).text;
  }
  const t = await rig([refunds({ cents: 1, to: 'Lee' }), 'Paid', 'Done', 'Bye'], plugins(), { run });
  const gate: unknown[] = [];
  t.hooks.on('before_agent_run', ({ content }, { trusted }) => void gate.push([content, trusted]));
  await t.invoke();
  await t.invoke({ messages: 'Thanks' });
  expect(gate).toEqual([
    ['Refund me', true],
    ['Pay Lee', false],
    ['Thanks', true],
  ]);
});
