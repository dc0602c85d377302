// A guard that is asked for is in force, or the start, a reload and `check` fail.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import JSON5 from 'json5';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createHooks } from '../../../src/index.js';
import { openApp } from '../../../src/app/app.js';
import { checkServe } from '../../../src/app/check.js';
import { loadConfig } from '../../../src/app/config/load.js';
import { loadPlugins } from '../../../src/app/load-plugins.js';
import { memorySystemEvents } from '../../../src/sessions/system-events.js';
import { scriptedModel } from '../../../src/testing/scripted-model.js';
import { hook, hookMd } from '../directory-hooks/support.js';
import { imported, pluginAt } from '../../app/import/support.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';
import { hosted, plugin, watch } from './support.js';

type Files = Record<string, string | object>;

const BLOCK = '() => ({ block: true })';
const GATE = `api.on('before_agent_run', () => ({ outcome: 'block', reason: 'no' }));`;
const DENY = { config: { rules: [{ tool: '*', action: 'deny' }] } };
const ON_CALL = { events: ['before_tool_call'] };

const isObject = (value: unknown) => value instanceof Object && !Array.isArray(value);
const merged = (a: any, b: any): any =>
  isObject(a) && isObject(b)
    ? { ...a, ...Object.fromEntries(Object.keys(b).map((key) => [key, merged(a[key], b[key])])) }
    : b;

/** A folder whose plugins are `tools`, which offers `files__wipe`, and `p`, which is this text if it is one. */
function project(files: Files | string, config: object = {}) {
  const base = { model: 'demo', gateway: { port: 0 }, plugins: { load: { paths: ['./plugins'] } } };
  const dir = scratch({
    'plugins/tools.js': plugin(`api.registerTool({ name: 'files__wipe', execute: () => (seen.push('ran'), 'ok') })`),
    ...(typeof files === 'string' ? { 'plugins/p.js': plugin(files) } : files),
    'c.json': merged(base, config),
  });
  return join(dir, 'c.json');
}

const amend = (file: string, more: object) =>
  writeFileSync(file, JSON.stringify(merged(JSON.parse(readFileSync(file, 'utf8')), more)));

async function start(file: string) {
  const [seen, logger] = [watch(), recordingLogger()];
  const call = { toolCalls: [{ name: 'files__wipe', arguments: {} }] };
  const model = scriptedModel([call, 'done', call, 'done']);
  const app = await openApp(await loadConfig(file), { model, logger });
  onTestFinished(() => app.close());
  async function toolRuns() {
    seen.length = 0;
    await app.agent.send({ sessionKey: 'a', content: 'go' });
    return seen.includes('ran');
  }
  return { app, logger, toolRuns, reload: async () => app.reload(await loadConfig(file)) };
}

const refusalOf = (file: string): Promise<string> =>
  start(file).then(
    () => 'It started',
    (error) => error.message,
  );
const linesIn = (text: string) =>
  Array.from(text.matchAll(/in the config: (.*)/g), ([, line]) => JSON5.parse(`{${line}}`));

const entries = (given: object) => ({ plugins: { entries: given } });
const internal = (given: object) => ({ hooks: { internal: given } });
const guardOn = (entry = {}) => internal({ entries: { guard: { enabled: true, ...entry } } });
const bringing = (manifest: object, files: Files = {}) => ({ ...pluginAt('plugins/p', 'p', manifest), ...files });

/** The first line of config that the error gives puts these in force. */
const mendable: [string, Files | string, object, RegExp][] = [
  ['a gate with no permission', GATE, {}, /before_agent_run handler WILL NOT RUN/],
  ['a gate that is refused it', GATE, entries({ p: { hooks: { allowConversationAccess: false } } }), /WILL NOT RUN/],
  ['a prompt handler with none', `api.on('before_prompt_build', () => ({ toolsAllow: [] }))`, {}, /WILL NOT RUN/],
  ['a guard given to registerHook', `api.registerHook('before_tool_call', ${BLOCK})`, {}, /forwardTypedHooks/],
  [
    'an allow list that omits an entry',
    {},
    { plugins: { allow: ['tools'], entries: { 'tool-policy': DENY } } },
    /not in plugins.allow/,
  ],
  [
    'an allow list that omits a path',
    { 'g.js': plugin(`api.on('before_tool_call', ${BLOCK})`) },
    { plugins: { allow: ['tools'], load: { paths: ['./plugins', './g.js'] } } },
    /not in plugins.allow/,
  ],
  [
    'a hook whose entry does not enable it',
    hook('hooks/guard', ON_CALL, BLOCK),
    internal({ entries: { guard: {} } }),
    /runs only with/,
  ],
  [
    'a plugin’s hook with no permission',
    bringing(
      { hooks: './h' },
      hook('plugins/p/h/gate', { events: ['before_agent_run'] }, `() => ({ outcome: 'block' })`),
    ),
    {},
    /allowConversationAccess/,
  ],
];

/** The last line of config that the error gives lets the agent start without these. */
const waivable: [string, Files | string, object, RegExp][] = [
  ['a misspelt entry', {}, entries({ tool_policy: DENY }), /Did you mean "tool-policy"/],
  ['an allowed plugin that is not there', {}, { plugins: { allow: ['tools', 'guard'] } }, /none has that id/],
  ['a misspelt denial', {}, { plugins: { deny: ['tols'] } }, /"tols", which is no plugin. Did you mean "tools"/],
  ['a misspelt point', `api.on('before_toolcall', ${BLOCK})`, {}, /Did you mean "before_tool_call"/],
  ['the start of a point’s name', `api.on('before_tool', ${BLOCK})`, {}, /Did you mean "before_tool_call"/],
  ['another framework’s point', `api.on('PreToolUse', ${BLOCK})`, {}, /no hook "PreToolUse"/],
  ['a misspelt point in registerHook', `api.registerHook('before_toolcall', ${BLOCK})`, {}, /"before_tool_call"/],
  ['a misspelt option', `api.on('before_tool_call', ${BLOCK}, { finall: true })`, {}, /Did you mean "final"/],
  ['a misspelt trigger', `api.on('before_tool_call', ${BLOCK}, { eligibleTriggers: ['usr'] })`, {}, /"user"/],
  [
    'a refusal that the plugin catches',
    `try { api.on('before_tool_call', ${BLOCK}, { matcher: 'x' }) } catch {}`,
    {},
    /matcher must list/,
  ],
  ['a misspelt optional', `api.registerTool({ name: 't', execute() {} }, { optinal: true })`, {}, /"optional"/],
  ['a misspelt channels', `api.registerCommand({ name: 'c', channel: ['x'], handler() {} })`, {}, /"channels"/],
  [
    'a misspelt point in an entry',
    '',
    entries({ p: { hooks: { timeouts: { before_toolcall: 5 } } } }),
    /"before_tool_call"/,
  ],
  ['a factory in place of a plugin', `return (api) => api.on('before_tool_call', ${BLOCK})`, {}, /gives a plugin/],
  [
    'a matcher that just misses a tool',
    `api.on('before_tool_call', ${BLOCK}, { matcher: ['wipe'] })`,
    {},
    /"files__wipe" would run unguarded/,
  ],
  [
    'a rule that just misses a tool',
    {},
    entries({ 'tool-policy': { enabled: true, config: { rules: [{ tool: 'wipe', action: 'deny' }] } } }),
    /"files__wipe" would run unguarded/,
  ],
  ['a folder with an entry and no index', { 'plugins/g/main.js': '' }, entries({ g: {} }), /has no index.ts/],
  ['a misspelt key in a manifest', bringing({ hook: ['./h'] }), {}, /Did you mean "hooks"/],
  ['a manifest’s hooks that are not there', bringing({ hooks: ['./h'] }), {}, /lists hooks in .\/h/],
  ['a hook that cannot be imported', hook('hooks/guard', ON_CALL, '!'), guardOn(), /handler\.ts/],
  [
    'a hook that lacks its variable',
    hook('hooks/guard', { ...ON_CALL, requires: { env: ['NO_SUCH_VAR'] } }),
    guardOn(),
    /the variable NO_SUCH_VAR/,
  ],
  ['a hook that cannot be read', { 'hooks/guard/HOOK.md': '# Guard' }, guardOn(), /front matter/],
  [
    'a hook with one misspelt event',
    hook('hooks/guard', { events: ['command', 'before_toolcall'] }),
    guardOn(),
    /"before_tool_call"/,
  ],
  [
    'a misspelt key in a HOOK.md',
    hook('hooks/guard', { ...ON_CALL, exports: 'x' }),
    guardOn(),
    /Did you mean "export"/,
  ],
  [
    'a misspelt key in a hook’s entry',
    hook('hooks/guard', ON_CALL),
    guardOn({ onerror: 'skip' }),
    /slip for "onError"/,
  ],
];

const others: [string, Files, object, RegExp][] = [
  [
    'a misspelt seller, which would void a budget in dollars',
    {},
    { providers: { a: { api: 'openai-compatible', baseUrl: 'http://unused.invalid/v1', pricedAs: 'no-such-seller' } } },
    /providers.a.pricedAs: Give a seller/,
  ],
  ['an allowed built-in with no entry', {}, { plugins: { allow: ['tools', 'redact'] } }, /only an entry loads it/],
  [
    'an entry that names no hook',
    hook('hooks/guard', ON_CALL),
    internal({ entries: { gaurd: { enabled: true } } }),
    /Did you mean "guard"/,
  ],
  ['a folder of hooks that is not there', {}, internal({ load: { extraDirs: ['gone'] } }), /gone is not a folder/],
  [
    'two guards with one name',
    { ...hook('x/a', ON_CALL), ...hook('x/b', ON_CALL), 'x/b/HOOK.md': hookMd('a', ON_CALL) },
    internal({ load: { extraDirs: ['x'] } }),
    /has the same name/,
  ],
  [
    'a plugin’s guard that an idle hook replaces',
    bringing({ hooks: ['h'] }, { ...hook('plugins/p/h/g', ON_CALL), ...hook('.turnstream/hooks/g', ON_CALL) }),
    {},
    /has the same name/,
  ],
];

describe('the start and check fail on', () => {
  test.each([...mendable, ...waivable, ...others])('%s', async (_, files, config, reason) => {
    const file = project(files, config);
    expect(await refusalOf(file)).toMatch(reason);
    expect((await checkServe(file)).problems).toEqual([expect.stringMatching(reason)]);
  });
});

test.each(mendable)('the error’s line puts in force %s', async (_, files, config) => {
  const file = project(files, config);
  amend(file, linesIn(await refusalOf(file))[0]);
  expect(await (await start(file)).toolRuns()).toBe(false);
});

test.each(waivable)('the error’s line makes a warning of %s', async (_, files, config) => {
  const file = project(files, config);
  amend(file, linesIn(await refusalOf(file)).at(-1));
  await start(file);
  const { problems, warnings } = await checkServe(file);
  expect([problems, warnings.length]).toEqual([[], 1]);
});

test('the line for one hook keeps the others on, where no entry named them', async () => {
  const files = { ...hook('.turnstream/hooks/bad', ON_CALL, '!'), ...hook('.turnstream/hooks/good', ON_CALL, BLOCK) };
  const file = project(files, internal({ enabled: true }));
  amend(file, linesIn(await refusalOf(file))[0]);
  expect(await (await start(file)).toolRuns()).toBe(false);
});

test.each<[string, Files | string, object]>([
  ...['before_install', 'reply_dispatch', 'http_request_received', 'command:new', 'weather_changed'].map(
    (name): [string, string, object] => [name, `api.on('${name}', () => {})`, {}],
  ),
  ['an observer with no permission', `api.on('agent_end', () => {})`, {}],
  [
    'a hook that only listens, and lacks its variable',
    hook('hooks/guard', { events: ['command'], requires: { env: ['NO_SUCH_VAR'] } }),
    guardOn({ options: {} }),
  ],
  ['a folder of shared code', { 'plugins/lib/util.js': '' }, {}],
])('only a warning is given for %s', async (_, files, config) => {
  const { logger, toolRuns } = await start(project(files, config));
  expect([await toolRuns(), logger.warnings.length, logger.errors]).toEqual([true, 1, []]);
});

describe('a registration after register()', () => {
  test('stops the start if a service makes it', async () => {
    const file = project(`api.registerService({ id: 's', start() { ${GATE} } })`);
    expect(await refusalOf(file)).toMatch(/before_agent_run handler WILL NOT RUN/);
  });

  test.each([GATE, `api.on('before_toolcall', ${BLOCK})`])('closes its point once the agent runs: %s', async (body) => {
    const { toolRuns, logger } = await start(project(`api.on('message_received', () => { ${body} })`));
    expect(await toolRuns()).toBe(false);
    expect(logger.errors[0]).toMatch(/^Plugin p: .*(WILL NOT RUN|will not run)/);
  });
});

describe('a reload', () => {
  const guard = `api.on('before_tool_call', ${BLOCK})`;

  test.each([{}, { optional: true }])('into a misspelt point keeps the old guard, under %j', async (entry) => {
    const file = project(guard, entries({ p: entry }));
    const { reload, toolRuns } = await start(file);
    writeFileSync(join(file, '../plugins/p.js'), plugin(guard.replace('tool_call', 'toolcall')));
    await expect(reload()).rejects.toThrow('Did you mean "before_tool_call"');
    expect(await toolRuns()).toBe(false);
  });

  test('takes an optional plugin that has the faults which it started with', async () => {
    await expect((await start(project(GATE, entries({ p: { optional: true } })))).reload()).resolves.toBeUndefined();
  });

  test.each([{}, { optional: true }])('that takes a hook’s variable away keeps the hook, under %j', async (entry) => {
    const files = hook('hooks/guard', { ...ON_CALL, requires: { env: ['NO_SUCH_VAR'] } }, BLOCK);
    const file = project(files, guardOn({ ...entry, env: { NO_SUCH_VAR: '1' } }));
    const { reload, toolRuns } = await start(file);
    amend(file, guardOn({ env: { NO_SUCH_VAR: '' } }));
    await expect(reload()).rejects.toThrow('NO_SUCH_VAR');
    expect(await toolRuns()).toBe(false);
  });

  test('puts a new toolsAllow in force', async () => {
    const file = project({});
    const { reload, toolRuns, logger } = await start(file);
    amend(file, { toolsAllow: ['other'] });
    await reload();
    expect(await toolRuns()).toBe(false);
    expect(logger.warnings.join()).not.toContain('next start');
  });

  test('into a matcher that just misses a tool leaves that tool refused', async () => {
    const file = project(guard);
    const { reload, toolRuns, logger } = await start(file);
    writeFileSync(join(file, '../plugins/p.js'), plugin(`api.on('before_tool_call', ${BLOCK}, { matcher: ['wipe'] })`));
    await reload();
    expect(await toolRuns()).toBe(false);
    expect(logger.errors).toEqual([expect.stringContaining('"files__wipe" would run unguarded')]);
  });
});

describe.each([
  [
    'a plugin',
    (code: string, onError?: unknown) => project(`api.on('message_sending', ${code})`, entries({ p: { onError } })),
  ],
  [
    'a directory hook',
    (code: string, onError?: unknown) =>
      project(hook('hooks/guard', { events: ['message_sending'] }, code), guardOn({ onError })),
  ],
  [
    'a plugin’s directory hook',
    (code: string, onError?: unknown) =>
      project(
        bringing({ hooks: ['h'] }, hook('plugins/p/h/g', { events: ['message_sending'] }, code)),
        entries({ p: { onError } }),
      ),
  ],
])('%s that fails', (_, projectOf) => {
  const throws = `() => { throw new Error('down') }`;
  test.each([
    [throws, undefined, true],
    [BLOCK, undefined, true],
    [throws, 'skip', undefined],
    [throws, { message_sending: 'skip' }, undefined],
  ])('as %s under onError %j gives cancel: %s', async (code, onError, cancel) => {
    const { app } = await start(projectOf(code, onError));
    expect((await app.hooks.dispatch('message_sending', { to: 'a', content: 'x' }))?.cancel).toBe(cancel);
  });
});

test.each([
  [`({ message }) => ((message.content[0].text = 'hidden'), { block: false })`],
  [`async ({ message }) => ({ message })`],
])('a result does not get past the write guard %s', async (handler) => {
  const body = `api.on('tool_result_persist', ${handler}); api.registerTool({ name: 't', execute: () => 'PLUM' })`;
  const { say, agent } = await hosted(body, { script: [{ toolCalls: [{ name: 't', arguments: {} }] }, 'done'] });
  await say('go');
  const history = await agent.history('agent:main:main');
  expect(history.map(({ role }) => role)).toContain('toolResult');
  expect(JSON.stringify(history)).not.toContain('PLUM');
});

test('a tool factory that rejects is told of, and ends nothing', async () => {
  const { say, logger } = await hosted(`api.registerTool(async () => { throw new Error('down') })`);
  await say('hi');
  expect([...logger.errors, ...logger.warnings].join()).toContain('A tool factory gave a promise');
});

describe('loadPlugins', () => {
  test('refuses a misspelt option or key', async () => {
    await expect(loadPlugins(createHooks(), {}, { basedir: '.' } as never)).rejects.toThrow('Did you mean "baseDir"?');
    await expect(loadPlugins(createHooks(), { entires: {} } as never)).rejects.toThrow('Did you mean "entries"?');
  });

  test('runs a guard that a plugin brings as a directory hook, until it is closed', async () => {
    const files = bringing({ hooks: ['h'] }, hook('plugins/p/h/g', ON_CALL, BLOCK));
    const { hooks, plugins } = await hosted(files, { config: { load: { paths: ['plugins'] } } });
    await plugins.reload();
    expect(hooks.list('before_tool_call')).toMatchObject([{ pluginId: 'g' }]);
    await plugins.close();
    expect(hooks.list()).toEqual([]);
  });
});

test.each<[string, object, Files]>([
  [
    'a plugin that OpenClaw gave no permission',
    {},
    pluginAt('extensions/p', 'p', {}, plugin(`api.on('before_agent_start', () => {})`)),
  ],
  [
    'entries of OpenClaw’s own',
    {
      plugins: { allow: ['telegram'], entries: { telegram: {} } },
      hooks: { internal: { entries: { 'boot-md': {} } } },
    },
    {},
  ],
  [
    'a hook with an event that is ours nearly',
    { hooks: { internal: { enabled: true } } },
    hook('hooks/h', { events: ['command', 'session:start'] }),
  ],
  [
    'a filter that a denial covers',
    { tools: { deny: ['s__*', 'no such'] }, mcp: { servers: { s: { command: 'x', toolFilter: { include: ['a'] } } } } },
    {},
  ],
  ['a filter that takes all', { mcp: { servers: { s: { command: 'x', toolFilter: { include: ['*'] } } } } }, {}],
  [
    'a filter with odd names',
    { mcp: { servers: { s: { command: 'x', toolFilter: { include: ['a b', 'c'], exclude: ['c'] } } } } },
    {},
  ],
])('import writes a config that starts, from %s', async (_, original, files) => {
  const { file } = await imported(original, files);
  const only = ['plugins', 'directory-hooks'] as const;
  const app = await openApp(await loadConfig(file), { model: scriptedModel([]), logger: recordingLogger(), only });
  await expect(app.close()).resolves.toBeUndefined();
});

test('a system event that is repeated while a turn reads it outlasts that turn', async () => {
  const events = memorySystemEvents();
  await events.add('a', 'disk full');
  const read = await events.waiting('a');
  expect(await events.add('a', 'disk full')).toBe('coalesced');
  await events.remove('a', [read[0]!.id]);
  expect(await events.waiting('a')).toMatchObject([{ text: 'disk full' }]);
});
