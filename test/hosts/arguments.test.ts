// Arguments and typed output as models really write them.
import { createHooks, textOf } from 'turnstream';
import { guardModel, guardTools } from 'turnstream/ai-sdk';
import { openTurn } from 'turnstream/guard';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { compileSchema } from '../../src/mcp/json-schema.js';
import { app, call, eventsOf, PAIR } from '../ai-sdk/guard/rig.js';
import { calling, talkTo } from '../ai-sdk/rig.js';
import { rig } from '../agent/rig.js';
import { HOSTS } from './hosts.js';

const zod = z
  .object({ files: z.array(z.string()), limit: z.number(), note: z.string().optional() })
  .describe('A search');
const json = z.toJSONSchema(zod, { io: 'input' });
const WRITTEN = { files: '["a.txt"]', limit: '5', note: '7' };
const MEANT = { files: ['a.txt'], limit: 5, note: '7' };
/** Some round to a number that looks exact. */
const BEYOND = ['9007199254740993', '1000000000000000001', '-1234567890123456789', '1000000000000000000000001'];
/** It is parsed as 0.12345678901234568. */
const LONG = '0.1234567890123456789012';
/** Exact, as only its text can show. */
const THIRD = String(1 / 3);
const REFUSED = expect.stringContaining('cannot be read exactly');
const ROUNDED = ['9007199254740993', '1000000000000000001', '0.1234567890123456789'];

it.each(Object.keys(HOSTS))('on %s, the first guard sees a number that was written as a string', async (host) => {
  const [hooks, guard, refund] = [createHooks(), vi.fn(), vi.fn()];
  hooks.on('before_tool_call', guard);
  const answers = [{ cents: '500' }, 'Done'];
  await HOSTS[host]({ hooks, refund, prompt: 'Refund me', answer: () => answers.shift(), show: vi.fn() });
  expect([eventsOf(guard).map(({ params }) => params), eventsOf(refund)]).toEqual([[{ cents: 500 }], [{ cents: 500 }]]);
});

describe('on our agent', () => {
  async function ranWith(service: string, args, tool: object = { parameters: zod }) {
    const execute = vi.fn();
    const tools = { look: { description: 'Looks', execute, ...tool } };
    const { reply, sent } = await talkTo(service, [calling('look', args), 'ok'], { tools });
    expect(await reply()).toBe('ok');
    return { ran: eventsOf(execute), told: sent() };
  }

  it.each([{ parameters: zod }, { parameters: json, validate: compileSchema(json) }])('tool %# runs', async (tool) => {
    expect((await ranWith('compatible', WRITTEN, tool)).ran).toEqual([MEANT]);
  });

  it('arguments that were encoded twice are taken', async () => {
    expect((await ranWith('responses', JSON.stringify(JSON.stringify(WRITTEN)))).ran).toEqual([MEANT]);
  });

  it.each([
    ...['compatible', 'responses', 'anthropic'].flatMap((service) => ROUNDED.map((number) => [service, number])),
    // Its package parses the arguments before we see them.
    ...[...BEYOND, LONG, THIRD].map((number) => ['gemini', number]),
  ])('no tool runs when %s writes %s', async (service, number) => {
    // A key that has to be renamed takes another way through the adapter.
    for (const parameters of [zod, zod.extend({ 'ids[]': z.any().optional() })]) {
      const { ran, told } = await ranWith(service, `{"files": [], "limit": ${number}}`, { parameters });
      expect(ran).toEqual([]);
      expect(told).toContain(String.raw`a number after \"limit\" cannot be read exactly`);
    }
  });

  it.each([
    ['compatible', '6.02e23'],
    ['gemini', '"6.02e23"'],
    ['gemini', `"${THIRD}"`],
    ['gemini', '0.123456789012345'],
    ['gemini', '1767225600000001'],
    ...['compatible', 'responses', 'anthropic'].map((service) => [service, THIRD]),
  ])('a long number is taken when %s writes %s', async (service, number) => {
    const { ran } = await ranWith(service, `{"files": [], "limit": ${number}}`);
    expect(ran).toEqual([{ files: [], limit: Number(JSON.parse(number)) }]);
  });

  it('a long number is taken beside a key that has to be renamed', async () => {
    const parameters = z.object({ 'ids[]': z.number() });
    expect((await ranWith('compatible', `{"ids__": ${THIRD}}`, { parameters })).ran).toEqual([{ 'ids[]': 1 / 3 }]);
  });
});

describe.each(PAIR)('under guardTools, in version $version', (way) => {
  const { sdk } = way;
  const standard = { '~standard': { ...zod['~standard'], vendor: 'another' } };
  const SCHEMAS = {
    zod,
    'zod/mini': mini.object({ files: mini.array(mini.string()), limit: mini.number(), note: mini.string() }),
    'another Standard Schema': standard,
    'JSON Schema, as MCP tools have': sdk.jsonSchema(json),
    'a lazy schema': () => sdk.zodSchema(zod),
  };

  it.each(Object.entries(SCHEMAS))('%s gets the one reading, and is the same to the model', async (_, inputSchema) => {
    const { run, spy, ran, requests } = app(way, [call(WRITTEN), 'Done'], { refund: { inputSchema } });
    const guard = spy('before_tool_call');
    await run();
    expect([eventsOf(guard)[0].params, ...ran()]).toEqual([MEANT, MEANT]);
    expect(requests()[0].tools[0].inputSchema).toEqual(await sdk.asSchema(inputSchema).jsonSchema);
  });

  it('what has no reading is refused, and an asynchronous check runs once', async () => {
    const check = vi.fn(async () => true);
    const script = [call({ ...WRITTEN, files: 'a.txt' }), call(WRITTEN, 'refund', 'c2'), 'Done'];
    const { run, ran, read } = app(way, script, { refund: { inputSchema: zod.refine(check) } });
    await run();
    expect(read()[0].value).toMatch('expected array');
    expect([ran(), check.mock.calls.length]).toEqual([[MEANT], 1]);
  });

  it.each(ROUNDED)('no tool runs with %s', async (number) => {
    const script = [{ ...call(), input: `{"files": [], "limit": ${number}}` }, 'Done'];
    const { run, ran, read } = app(way, script, { refund: { inputSchema: zod } });
    await run();
    expect(ran()).toEqual([]);
    expect(JSON.stringify(read())).toContain('cannot be read exactly');
  });

  it('needs no guardModel', async () => {
    const script = [call(WRITTEN), 'Done'];
    const { run, ran, model, hooks, tools } = app(way, script, { refund: { inputSchema: zod } });
    await run({ model });
    expect(ran()).toEqual([MEANT]);
    expect(guardTools(hooks, tools).refund.inputSchema.shape).toBe(zod.shape);
  });

  it.each([
    ['a schema that makes a string of it', z.object({ id: z.coerce.string() })],
    ['zod 3', z3.object({ id: z3.coerce.string() })],
    ['JSON Schema', sdk.jsonSchema({ type: 'object' })],
  ])('with no guardModel and %s, no tool runs with a number that may have been rounded', async (_, inputSchema) => {
    for (const number of [...BEYOND, LONG, '1e309']) {
      const script = [{ ...call(), input: `{"id": ${number}}` }, 'Done'];
      const { run, ran, model, read } = app(way, script, { refund: { inputSchema } });
      await run({ model });
      expect([ran(), JSON.stringify(read())]).toEqual([[], expect.stringContaining('cannot be read exactly')]);
    }
  });

  it.each([
    ['a string', z.object({ id: z.number() }), { id: THIRD }],
    ['a default', z.object({ id: z.number().default(1 / 3) }), {}],
    ['a transform of zod 3', z3.object({ id: z3.number().transform((n) => n / 3) }), { id: 1 }],
  ])('with no guardModel, a long number may come of %s', async (_, inputSchema, input) => {
    const { run, ran, model } = app(way, [call(input), 'Done'], { refund: { inputSchema } });
    await run({ model });
    expect(ran()).toEqual([{ id: 1 / 3 }]);
  });

  it.each([
    ['openai', 'gpt-5', true],
    ['google.generative-ai', 'gemma-3', false],
    ['gateway', 'google/gemini-3-pro', false],
    ['anthropic.messages', 'claude-sonnet-4-5', way.streams],
  ])('guardModel takes a long number from %s only if that gives text', async (provider, modelId, isText) => {
    const script = [call({ id: 1 / 3 }), 'Done'];
    const { run, ran, read, model, hooks } = app(way, script, { refund: { inputSchema: z.any() } });
    await run({ model: guardModel(hooks, Object.assign(model, { provider, modelId }), { sessionKey: 's' }) });
    expect(ran()).toEqual(isText ? [{ id: 1 / 3 }] : []);
    expect(JSON.stringify(read()).includes('cannot be read exactly')).toBe(!isText);
  });

  it('no tool runs with a rounded number from a repair', async () => {
    const { run, ran, read } = app(way, [{ ...call(), input: '{' }, 'Done'], { refund: { inputSchema: z.any() } });
    await run({ experimental_repairToolCall: async ({ toolCall }) => ({ ...toolCall, input: `{"cents": ${LONG}}` }) });
    expect([ran(), JSON.stringify(read())]).toEqual([[], REFUSED]);
  });

  it('a stored call with a long number is still a valid message', async () => {
    const { hooks, tools } = app(way, [], { refund: { inputSchema: z.object({ id: z.number() }) } });
    const part = { type: 'tool-refund', toolCallId: 'c', state: 'output-available', input: { id: 6.02e23 }, output: 1 };
    const messages = [{ id: 'm', role: 'assistant', parts: [part] }];
    expect(await sdk.validateUIMessages({ messages, tools: guardTools(hooks, tools) })).toEqual(messages);
  });
});

describe('in a loop that parses the arguments itself', () => {
  async function ranWith(number: string, givesText: boolean) {
    const [turn, execute, raw] = [openTurn(createHooks(), { sessionKey: 's' }), vi.fn(), `{"id": ${number}}`];
    const { result } = await turn.runTool(
      { toolName: 'refund', params: JSON.parse(raw), ...(givesText && { raw }) },
      execute,
    );
    turn.end();
    return [eventsOf(execute), textOf(result)];
  }

  it.each([...BEYOND, LONG, THIRD])('no tool runs with %s', async (number) => {
    expect(await ranWith(number, false)).toEqual([[], REFUSED]);
  });

  it('the text decides, if it is given', async () => {
    expect(await ranWith('1.0000000000000000001', true)).toEqual([[], REFUSED]);
    expect((await ranWith(THIRD, true))[0]).toEqual([{ id: 1 / 3 }]);
  });
});

describe('typed output', () => {
  const fence = (body: string, language = 'json') => `\`\`\`${language}\n${body}\n\`\`\``;
  const once = (text: string, output: any = z.any()) =>
    rig([text], { limits: { revisions: 0 } }).send('Hello', {}, { output });

  it.each([
    [`Here it is, as in [1]:\n\n${fence('{"a": 1}')}\n`, { a: 1 }],
    [`Sure.\r\n${fence('[1]', '')}`, [1]],
    [`Done: ${fence('{"a": "```js"}', 'JSON')}`, { a: '```js' }],
    [fence('{"a": 1}', 'jsonc'), { a: 1 }],
  ])('is taken from %j', async (text, output) => {
    expect(await once(text)).toMatchObject({ output, content: JSON.stringify(output) });
  });

  it.each([
    `${fence('{"a": 1}')} or ${fence('{"a": 2}')}`,
    `Not this, but {"a": 2}: ${fence('{"a": 1}')}`,
    'First: {"a": 1}\nSecond: {"a": 2}',
    'I cannot say, see [1]',
    'I cannot tell. This would be made up:\n{"a": 1}',
    '{"a": 1}\nNo, that is wrong.',
    `It would look like this:\n${fence('{"a": 1}')}\nBut I have no data.`,
    '```',
    'Note: {"a": 1} would be wrong',
    fence('{"a": 1}', 'python'),
    'Here:\n```json\n{"a": 1}',
    'It is 5',
    fence('', 'json5'),
    ...ROUNDED.map((number) => `Here: ${fence(`{"id": ${number}}`)}`),
  ])('is not taken from %j', async (text) => expect(await once(text)).toMatchObject({ code: 'invalid_output' }));

  it('gets the one reading before guards see it', async () => {
    const t = rig([String.raw`{"files": "[\"\\u0034242\"]", "limit": "5"}`]);
    t.hooks.on('message_sending', ({ content }) => ({ content: content.replace('4242', '****') }));
    expect((await t.send('Hello', {}, { output: zod })).output).toEqual({ files: ['****'], limit: 5 });
  });

  it('with a rounded number goes back to the model', async () => {
    const t = rig(['{"id": 9007199254740993}', '{"id": "9007199254740993"}']);
    expect((await t.send('Hello', {}, { output: z.any() })).output).toEqual({ id: '9007199254740993' });
    expect(t.model.requests[1].messages.slice(-2).map(textOf)).toEqual([
      '{"id": 9007199254740993}',
      expect.stringContaining('Give an id as a string'),
    ]);
  });
});
