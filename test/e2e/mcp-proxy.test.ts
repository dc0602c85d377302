// The real MCP client, the built command, and a server on the real library behind it.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { built, bytesIn, runCli, scratch, startCli } from '../support/process.js';

const CARD = '4111 1111 1111 1111';
const PLACEHOLDER = /\[redacted [^\]]+\]/;
const SERVER = fileURLToPath(new URL('../mcp/shop-server.mjs', import.meta.url));
const shop = (...more: string[]) => ({ command: process.execPath, args: [SERVER, 'journal', ...more] });
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000 });
const linesOf = (file: string) =>
  existsSync(file)
    ? readFileSync(file, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : [];

/** `plugins` has each built-in plugin's config, and `own` the body of a plugin of the user's. */
function setUp(plugins: Record<string, object>, { own = '', ...config }: Record<string, any> = {}) {
  const entries = Object.fromEntries(Object.entries(plugins).map(([id, config]) => [id, { config }]));
  return scratch({
    'own.mjs': `export default (api) => { ${own} };`,
    'turnstream.json5': {
      mcpServers: { shop: shop() },
      plugins: { entries, load: { paths: own ? ['own.mjs'] : [] } },
      ...config,
    },
  });
}

async function connect(cwd: string, { era = 'legacy', args = [], answer }: Record<string, any> = {}) {
  const capabilities = answer ? { elicitation: {} } : {};
  const client = new Client({ name: 'test', version: '1' }, { capabilities });
  client.setVersionNegotiation({ mode: era === 'legacy' ? 'legacy' : { pin: '2026-07-28' } });
  const asked: any[] = [];
  if (answer)
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => (asked.push(params), answer(mcpReq)));
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [built('cli'), 'mcp', ...args],
    cwd,
    env: { HOME: cwd },
    stderr: 'pipe',
  });
  const heard = { stderr: '', wire: '' };
  transport.stderr?.on('data', (text) => (heard.stderr += text));
  onTestFinished(() => client.close());
  await client.connect(transport);
  const { onmessage } = transport;
  transport.onmessage = (message) => ((heard.wire += JSON.stringify(message)), onmessage?.(message));
  const call = (name: string, given = {}, options?) =>
    client.callTool({ name: `shop__${name}`, arguments: given }, options) as Promise<any>;
  return {
    ...{ client, asked, heard, call },
    text: async (name: string, given?: object) => (await call(name, given)).content.map(({ text }) => text).join('\n'),
    names: async () => (await client.listTools(undefined, { cacheMode: 'refresh' })).tools.map(({ name }) => name),
    ran: () => linesOf(join(cwd, 'journal')),
  };
}

const choose = (allow: string) => ({ action: 'accept', content: { allow } });
const ASK = { rules: [{ tool: 'shop__refund', action: 'ask', reason: 'It is money.' }] };
const over = (limit: object) => ({
  rules: [{ tool: 'shop__refund', over: { sum: 'cents', max: 5_000, ...limit }, action: 'deny', reason: 'Too much.' }],
});

describe.each(['legacy', 'modern'])('to a %s client', (era) => {
  it('offers only tools, and lets a value out by none of their ways', async () => {
    const t = await connect(setUp({ redact: {} }), { era });
    expect(t.client.getServerCapabilities()).toEqual({ tools: { listChanged: true } });
    expect(t.client.getInstructions()).toBeUndefined();
    expect((await t.client.listTools()).tools[0]).toMatchObject({
      name: 'shop__refund',
      annotations: { destructiveHint: true },
    });
    const { content, structuredContent } = await t.call('customer');
    expect(structuredContent).toEqual({ name: 'Ada', card: expect.stringMatching(PLACEHOLDER) });
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    const { card } = structuredContent;
    expect(await t.text('file')).toBe(`Card ${card}\n[Resource ${card}: shop://card]\nThe end`);
    expect(await t.call('decline')).toMatchObject({ isError: true, content: [{ text: `Declined: ${card}` }] });
    expect(await t.text('crash')).toContain(`No funds on ${card}`);

    const leaving = new AbortController();
    const onprogress = vi.fn(() => leaving.abort());
    await expect(t.call('charge', {}, { onprogress, signal: leaving.signal })).rejects.toThrow();
    expect(onprogress.mock.calls).toEqual([[{ progress: 1, total: 2, message: `Charging ${card}` }]]);
    await eventually(() => expect(t.ran().at(-1)).toEqual({ name: 'cancelled' }));
    await expect(t.client.readResource({ uri: 'shop://card' })).rejects.toThrow();
    expect(t.heard.wire).toContain(card);
    expect([t.heard.wire.includes(CARD), t.heard.stderr]).toEqual([false, '']);
  });

  it('asks the person, takes only a clear yes, and audits each call once', async () => {
    const answers = [
      { ...choose('Yes'), action: 'decline' },
      { action: 'cancel' },
      ...['No', 'Yes', 'Always'].map(choose),
    ];
    const dir = setUp({ 'tool-policy': ASK, audit: { file: 'audit.jsonl' } });
    const t = await connect(dir, { era, answer: () => answers.shift() });
    for (const cents of [1, 2, 3]) expect(await t.text('refund', { cents })).toContain('denied by the approver');
    for (const cents of [4, 5, 6]) expect(await t.text('refund', { cents })).toBe('Paid');
    expect([t.asked.length, t.ran().map(({ cents }) => cents)]).toEqual([5, [4, 5, 6]]);
    expect(t.asked[0].message).toContain('It is money.\nshop__refund {\n  "cents": 1\n}');
    await t.client.close();
    const calls = linesOf(join(dir, 'audit.jsonl')).filter(({ type }) => type === 'tool');
    expect(calls.map(({ status }) => status)).toEqual(['denied', 'denied', 'denied', 'ok', 'ok', 'ok']);
    expect(calls[3].approvals).toMatchObject([{ pluginId: 'tool-policy', resolution: 'allow-once' }]);
  });

  it('denies where it cannot ask, and counts calls that come at once', async () => {
    const rules = [...over({}).rules, { tool: 'shop__mail', action: 'ask' }];
    const t = await connect(setUp({ 'tool-policy': { rules } }), { era });
    expect(await t.text('mail')).toContain('no approver');
    const texts = await Promise.all([1, 2, 3].map(() => t.text('refund', { cents: 2_000 })));
    expect([texts.sort(), t.ran().length]).toEqual([['Paid', 'Paid', 'Too much.'], 2]);
  });

  it('cancels a call that was approved', async () => {
    const t = await connect(setUp({ 'tool-policy': { default: 'ask' } }), { era, answer: () => choose('Yes') });
    const leaving = new AbortController();
    const onprogress = ({ total }) => total === 2 && leaving.abort();
    await expect(t.call('charge', {}, { onprogress, signal: leaving.signal })).rejects.toThrow();
    await eventually(() => expect(t.ran()).toEqual([{ name: 'charge' }, { name: 'cancelled' }]));
  });

  it('takes no yes that comes after the deadline', async () => {
    const dir = setUp({
      'tool-policy': { rules: [{ ...ASK.rules[0], timeoutMs: 50 }] },
      audit: { file: 'audit.jsonl' },
    });
    const over = () => eventually(() => expect(linesOf(join(dir, 'audit.jsonl')).at(-1).status).toBe('denied'));
    const t = await connect(dir, { era, answer: () => over().then(() => choose('Yes')) });
    expect([await t.text('refund'), t.ran()]).toEqual([expect.stringMatching(/in time|had expired/), []]);
  });
});

it('takes an answer once, and only for the call that was asked about', async () => {
  const t = await connect(setUp({ 'tool-policy': ASK }), { era: 'modern', answer: vi.fn() });
  const send = (cents: number, more = {}): Promise<any> =>
    t.client.callTool({ name: 'shop__refund', arguments: { cents }, ...more }, { allowInputRequired: true });
  const inputResponses = { approval: choose('Yes') };
  const { requestState } = await send(1, { inputResponses });
  const results = [];
  for (const cents of [900, 1, 1]) results.push(await send(cents, { requestState, inputResponses }));
  expect([results.map(({ isError = false }) => isError), t.ran()]).toEqual([
    [true, false, true],
    [{ name: 'refund', cents: 1 }],
  ]);
});

it('restores a value for a listed tool, and keeps it out of questions and refusals', async () => {
  const own = `api.on('before_tool_call', ({ params: { to, cc } }) =>
    cc ? { block: true, blockReason: 'Not to ' + to } : to && { requireApproval: { title: 'To ' + to } });`;
  const t = await connect(setUp({ redact: { restore: ['shop__mail'] } }, { own }), { answer: () => choose('Yes') });
  const { card } = (await t.call('customer')).structuredContent;
  expect(await t.call('refund', { to: card })).toMatchObject({ isError: true });
  expect(await t.text('mail', { to: card, cc: true })).toBe(`Not to ${card}`);
  expect(await t.text('mail', { to: card })).toBe('Sent');
  expect(t.ran().slice(1)).toEqual([{ name: 'mail', to: CARD }]);
  expect([t.asked[0].message, t.heard.wire.includes(CARD)]).toEqual([expect.stringContaining('To [redacted]'), false]);
});

it('drops the structured copy of a result whose text alone was rewritten', async () => {
  const own = `api.on('before_tool_result', ({ message }) => ({ message: { ...message, content: 'Hidden' } }));`;
  const t = await connect(setUp({}, { own }));
  expect(await t.call('customer')).toEqual({ content: [{ type: 'text', text: 'Hidden' }] });
});

it('trusts no target from the first call on, but one that a trusted tool or the person gave', async () => {
  const tools = { shop__mail: { check: ['to'] }, shop__customer: { check: [], trust: ['name'] } };
  const t = await connect(setUp({ provenance: { tools } }), { answer: () => choose('Yes') });
  await t.call('mail', { to: 'kim@example.test' });
  await t.call('mail', { to: 'kim@example.test' });
  await t.call('customer');
  await t.call('mail', { to: 'Ada' });
  expect([t.ran().length, t.asked.map(({ message }) => message)]).toEqual([
    4,
    [expect.stringContaining('"kim@example.test" in to was not given by the user')],
  ]);
});

it('passes on no number that its own parser or the client’s may have rounded', async () => {
  const t = await connect(setUp({}));
  // A client in another language can write what JavaScript cannot.
  const { stdin } = (t.client.transport as any)._process;
  const write = stdin.write.bind(stdin);
  stdin.write = (line: string) => write(line.replace(/"as written: (.*?)"/, '$1'));
  for (const cents of [1e18, 1 / 3, 'as written: 0.1234567890123456789012', 'as written: 5.0000000000000000001'])
    expect([await t.text('refund', { cents }), t.ran()]).toEqual([expect.stringContaining('read exactly'), []]);
  expect(await t.text('refund', { cents: 'as written: 5.0000000000000000000' })).toBe('Paid');
  expect(await t.text('refund', { cents: '5', rate: 0.123456789012345 })).toBe('Paid');
});

it('refuses a tool whose rule misspells an argument', async () => {
  const rules = [{ tool: 'shop__refund', args: { cnets: '^9$' }, action: 'deny' }];
  const t = await connect(setUp({ 'tool-policy': { rules } }));
  expect([await t.text('refund', { cents: 9 }), t.ran()]).toEqual([expect.stringContaining('faulty rule'), []]);
});

it.each([
  ['nothing of a session with no name', [], {}, 'Paid', true],
  ['the counts of a sender', [], { per: 'sender' }, 'Too much.', true],
  ['all of a named session', ['--session', 'work'], {}, 'Too much.', false],
])('keeps across a restart %s', async (_, args, limit, refund, isError) => {
  const dir = setUp({ 'tool-policy': over(limit), redact: { restore: ['shop__mail'], key: 'a dummy key for a test' } });
  const first = await connect(dir, { args });
  const { card } = (await first.call('customer')).structuredContent;
  await first.call('refund', { cents: 3_000 });
  await first.client.close();
  const t = await connect(dir, { args });
  await t.call('customer');
  expect(await t.text('refund', { cents: 3_000 })).toBe(refund);
  expect((await t.call('mail', { to: card })).isError ?? false).toBe(isError);
  expect(bytesIn(join(dir, '.turnstream'))).not.toContain(CARD);
});

it('follows a server whose tools change, and offers no name that two tools have', async () => {
  const mcpServers = { shop: shop(), other: { ...shop(), rename: { mail: 'shop__post' } } };
  const t = await connect(setUp({}, { mcpServers, toolsAllow: ['shop__*'] }));
  const changed = vi.fn();
  t.client.setNotificationHandler('notifications/tools/list_changed', changed);
  expect(await t.names()).toEqual(expect.arrayContaining(['shop__post', 'shop__mail']));
  expect(await t.client.callTool({ name: 'other__refund' })).toMatchObject({ isError: true });
  for (const name of ['new', 'post']) await t.call('grow', { name });
  await eventually(() => expect(changed).toHaveBeenCalledTimes(2));
  expect([await t.text('new'), await t.text('post')]).toEqual(['New', 'No tool named shop__post is on offer.']);
  expect(await t.names()).not.toContain('shop__post');
  await eventually(() => expect(t.heard.stderr).toContain('post of the server shop and of mail of the server other'));
});

it('does not start itself as one of its servers', async () => {
  // Only the proxy that the client started may start another, so a failure here is no endless chain.
  const own = `if (process.env.INNER) api.registerService({ id: 'stop', start: () => process.exit(3) });`;
  const self = { command: process.execPath, args: [built('cli'), 'mcp'], env: { INNER: '1' } };
  const t = await connect(setUp({}, { own, mcpServers: { shop: shop(), self } }));
  expect(await t.text('refund')).toBe('Paid');
  await eventually(() => expect(t.heard.stderr).toContain('is this proxy itself'));
});

it.each([
  ['has no server', {}, { mcpServers: {} }, 'no mcpServers'],
  ['has a budget', { budget: { perDay: 9 } }, {}, 'add: --unguarded before_agent_run before_model_call'],
  ['redacts only replies', { redact: { where: ['delivery'] } }, {}, 'not in force: message_sending from redact'],
  ['misspells a tool', { 'tool-policy': { rules: [{ tool: 'refund', action: 'deny' }] } }, {}, 'shop__refund'],
  ['gives two tools one name', {}, { mcpServers: { a: shop('b__c'), a__b: shop('c') } }, '"a__b__c" is the name of'],
])('does not start if the config %s', async (_, plugins, config, why) => {
  const ended = await runCli(['mcp'], { cwd: setUp(plugins, config) });
  expect(ended).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(why) });
});

it.each(['hangs up', 'sends SIGTERM'])(
  'prints only protocol, and stops its servers when the client %s',
  async (how) => {
    const own = `
    const { writeSync } = process.getBuiltinModule('node:fs');
    const { spawnSync } = process.getBuiltinModule('node:child_process');
    const print = () => {
      console.log('by console');
      writeSync(1, 'by descriptor');
      spawnSync(process.execPath, ['-p', '"by a child"'], { stdio: 'inherit' });
    };
    print();
    setInterval(() => undefined, 1000);
    api.on('before_tool_call', print);
    api.on('message_sending', () => undefined);`;
    const { child, printed, ended } = startCli(['mcp', '--unguarded', 'message_sending'], { cwd: setUp({}, { own }) });
    const send = (id: number, method: string, params: object) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    send(1, 'initialize', {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 'test', version: '1' },
    });
    child.stdin.write('not JSON\n');
    send(2, 'tools/call', { name: 'shop__pid' });
    const [, pid] = await printed(/"text":"(\d+)"/);
    if (how === 'hangs up') child.stdin.end();
    else child.kill('SIGTERM');
    const { code, stdout, stderr } = await ended;
    const ids = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).id);
    expect([code, ids, stderr.match(/by (console|descriptor|a child)/g)?.length]).toEqual([0, [1, 2], 6]);
    expect(() => process.kill(Number(pid), 0)).toThrow('ESRCH');
  },
);
