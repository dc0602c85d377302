// `redact` beside state, approvals, subagents and `provenance`.
import { createHooks, memoryStore, textOf } from 'turnstream';
import { provenance, redact } from 'turnstream/plugins';
import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { registryOf } from '../../src/hooks/registry.js';
import { settled, tool } from '../agent/rig.js';
import { KEY, KIM, PLACEHOLDER, reading, shop } from './reading.js';

const PASSWORD = 'Plum7tree9';
const read = (text) => tool(() => text);

it('a guard refuses once a value in its sessionState is gone, and the log says why', async () => {
  const store = memoryStore();
  const once = function once(api) {
    const stateOf = api.sessionState(() => new Set());
    api.on('before_tool_call', ({ params }, ctx) => {
      if (stateOf(ctx).has(params.to)) return { block: true };
      stateOf(ctx).add(params.to);
    });
  };
  const [ran, errors] = [[], []];
  for (let process = 0; process < 2; process++) {
    const t = shop(
      reading((all) => ['echo', { to: all.at(-1) }]),
      [redact(), once],
      { store },
    );
    await t.send(`Send a voucher to ${KIM}`);
    ran.push(...t.ran);
    errors.push(...t.logger.errors);
  }
  expect([ran.length, errors]).toEqual([1, [expect.stringContaining('Give redact a key')]]);
});

it('a secret known by its key, or a card as a number, is not in the clear in sessionState', async () => {
  const last = function last(api) {
    const stateOf = api.sessionState(() => ({ last: undefined }));
    api.on('before_tool_call', ({ params }, ctx) => void (stateOf(ctx).last = params));
  };
  const t = shop(reading(['echo', { password: 'Plum7tree9', card: 4111111111111111 }]), [redact({ key: KEY }), last]);
  await t.send();
  const found = (type) =>
    JSON.stringify(t.store.read('s').filter((one) => one.type === type)).match(/Plum7tree9|4111111111111111/g);
  expect(found('message')).toBeNull();
  expect(found('state')).toBeNull();
});

it('sessionState is whole after a result with 10,000 addresses', async () => {
  let seen;
  const keeper = function keeper(api) {
    const stateOf = api.sessionState(() => ({ blocked: [] }));
    api.on('after_tool_call', (_event, ctx) => void stateOf(ctx).blocked.push(KIM));
    api.on('before_agent_run', (_event, ctx) => void (seen = [...stateOf(ctx).blocked]));
  };
  const list = Array.from({ length: 3400 }, (_, n) => n);
  let page = 0;
  const tools = { list: tool(() => (page++, list.map((n) => `a${page}${n}@b.co`).join(' '))) };
  const t = shop(
    reading(['list', { p: 1 }], ['list', { p: 2 }], ['list', { p: 3 }], 'Ok', ['echo']),
    [redact({ key: KEY })],
    { tools, limits: { toolResultChars: 1e6 } },
  );
  await t.send();
  t.hooks.use(keeper);
  await t.send();
  await t.send();
  expect(seen).toEqual([KIM]);
});

it('an approval does not show a restored password', async () => {
  const asking = (api) =>
    api.on(
      'before_tool_call',
      ({ params }) => ({ requireApproval: { title: `Run ${params.command}?`, deferred: true } }),
      { matcher: ['echo'] },
    );
  const t = shop(
    reading(['read'], ([secret]) => ['echo', { command: `login app ${secret}` }]),
    [redact({ restore: ['echo'] }), asking],
    { tools: { read: read(`DB_PASSWORD=${PASSWORD}`) } },
  );
  const [request] = (await t.send()).approvals;
  expect(request.params.command).toContain(PASSWORD);
  expect(JSON.stringify([request.shown?.title ?? request.title, request.shownParams])).not.toContain(PASSWORD);
});

it('a value that a background subagent found reaches its parent as a placeholder that works', async () => {
  const parent = reading(['sessions_spawn', { task: 'Find', background: true }], 'Ok', ([to]) => [
    'echo',
    { to: to ?? '[redacted]' },
  ]);
  const child = reading(['read'], ([to]) => `It is ${to}`);
  const t = shop(
    (request) => (textOf(request.messages[0]) === 'Find' ? child : parent)(request),
    [redact({ restore: ['echo'] })],
    { subagents: { resultToParent: true }, tools: { read: read(KIM) } },
  );
  await t.send();
  await vi.waitFor(() => expect(t.told('subagent_end')).toHaveLength(1));
  await settled();
  await t.send('Mail them');
  expect(t.ran, JSON.stringify(t.stored().map(textOf))).toEqual([{ to: KIM }]);
});

it('a placeholder of the parent is the same after a background child met the value', async () => {
  const parent = reading(['sessions_spawn', { task: 'Task', background: true }], 'Ok', 'Noted', (all) => [
    'echo',
    { to: all[1] },
  ]);
  const child = reading(['read'], 'Read');
  let go;
  const gate = new Promise((resolve) => (go = resolve));
  const t = shop((r) => (textOf(r.messages[0]) === 'Task' ? child : parent)(r), [redact()], {
    subagents: true,
    tools: { read: tool(() => gate.then(() => KIM)) },
  });
  await t.send('I am first@example.test');
  await t.send(`Also ${KIM}`);
  go();
  await vi.waitFor(() => expect(t.told('subagent_end')).toHaveLength(1));
  await settled();
  await t.send(`Mail ${KIM}`);
  const ids = t
    .stored()
    .filter(({ role }) => role === 'user')
    .slice(1)
    .map((m) => textOf(m).match(PLACEHOLDER)?.[0])
    .filter(Boolean);
  expect(new Set(ids).size).toBe(1);
});

it('case makes no difference to provenance with redact on', async () => {
  const ran = [];
  const tools = {
    read: read('A mail'),
    mail: tool((params) => ran.push(params), { parameters: z.object({ to: z.email().toLowerCase() }) }),
  };
  const listed = { tools: { read: { check: [] }, mail: { check: ['to'] } } };
  const t = shop(
    reading(['read'], ([to]) => ['mail', { to }]),
    [redact(), provenance(listed)],
    { tools },
  );
  await t.send('Read my mail, and write to Kim@Example.test');
  expect(ran).toEqual([{ to: KIM }]);
});

it('an address that the operator put in the system prompt can be mailed twice', async () => {
  const own = (request) =>
    request.messages.flatMap((m) => (m.role === 'assistant' ? m.content : [])).find((b) => b.type === 'toolCall')
      .arguments;
  const model = reading(['echo', { to: 'help@acme.test' }], 'Sent', () => ['echo', own(model.requests.at(-1))]);
  const t = shop(model, [redact()], { systemPrompt: 'Escalate to help@acme.test' });
  await t.send('Escalate');
  await t.send('Again, as before');
  expect(t.ran).toHaveLength(2);
});

it('a restored password that is a common word leaves other text whole', async () => {
  const tools = { read: read('POSTGRES_PASSWORD=postgres1\n'), look: read('host: postgres10.internal') };
  const t = shop(
    reading(['read'], (_all, last) => ['echo', { text: last }], ['look']),
    [redact({ restore: ['echo'] })],
    { tools },
  );
  await t.send();
  expect(t.results().at(-1)).toBe('host: postgres10.internal');
});

it('a guard that fails on a restored value does not log it', async () => {
  const failing = function failing(api) {
    api.on('before_tool_call', ({ params }) => {
      throw new Error(`No customer ${params.to}`);
    });
  };
  const t = shop(
    reading(([to]) => ['echo', { to }]),
    [redact(), failing],
  );
  await t.send(KIM);
  expect(JSON.stringify(t.logger)).not.toContain(KIM);
});

it('a veto’s reason reaches no trace with a real value in it', async () => {
  const t = shop(
    reading(([to]) => ['echo', { to }]),
    [redact({ reveal: ['emails'] })],
  );
  t.hooks.on('before_tool_call', ({ params }) => ({ block: true, blockReason: `${params.to} has opted out` }));
  const reasons = [];
  t.hooks.trace$.subscribe(({ outcome, reason }) => outcome === 'vetoed' && reasons.push(reason));
  await t.send(KIM);
  expect(reasons).toEqual(['[redacted] has opted out']);
});

it('a password that was read once stays masked where it stands again without its key', async () => {
  const t = shop(reading(['read']), [redact()], {
    tools: { read: read(`DB_PASSWORD=${PASSWORD}\n$ mysql -uapp -p${PASSWORD}`) },
  });
  await t.send();
  expect(JSON.stringify(t.model.requests)).not.toContain(PASSWORD);
});

it('masking one text does not cost more for each value that was ever restored', async () => {
  const file = Array.from({ length: 200 }, (_, n) => `KEY${n}_PASSWORD=Plum7tree9x${n}z`).join('\n');
  const t = shop(
    reading('Hi', ['read'], (_all, text) => ['write', { text }]),
    [redact({ restore: ['write'] })],
    { tools: { read: read(file), write: read('Written') } },
  );
  const searches = async () => {
    const includes = vi.spyOn(String.prototype, 'includes');
    await t.send('Hello');
    const { length } = includes.mock.calls;
    return (includes.mockRestore(), length);
  };
  const before = await searches();
  await t.send('Write it back');
  await searches();
  expect(await searches()).toBeLessThan(before * 2 + 100);
});

it('bare dispatches with only redact keep nothing for each session', async () => {
  const hooks = createHooks();
  hooks.use(redact());
  for (let n = 0; n < 200; n++)
    await hooks.dispatch('message_sending', { to: 'a', content: 'Hi' }, { sessionKey: `s${n}` });
  expect(registryOf(hooks).states.unstored.size).toBe(0);
});

it.each([
  ['{"card":4111111111111111,"cents":5}', '{"card":"*","cents":5}'],
  ['[4111111111111111, -4111111111111111.0]', '["*", "-*.0"]'],
  ['{"a":"\\"4111111111111111\\\\","b":4111111111111111}', '{"a":"\\"*\\\\","b":"*"}'],
  ['[987654987654]', '["**"]'],
  ['{card: 4111111111111111}', '{card: *}'],
])('a result is JSON if it was, with a card as a number: %s', async (result, expected) => {
  const t = shop(reading(['page', {}]), [redact({ patterns: ['cards', /987654/] })], { tools: { page: read(result) } });
  await t.send();
  const { message } = t.store.read('s').find(({ message }) => message?.role === 'toolResult');
  expect(textOf(message).replace(/\[redacted \w+ \w+\]/g, '*')).toBe(expected);
});
