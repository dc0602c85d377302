// What published plugins are made of, and ask for.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { loadConfig } from '../../../src/app/config/load.js';
import { importModule } from '../../../src/openclaw/loader/import-module.js';
import { reportPlugins } from '../../../src/openclaw/loader/report.js';
import { runCommandWithTimeout } from '../../../src/openclaw/host/run-command.js';
import { SDK_HELPERS } from '../../../src/openclaw/host/sdk.js';
import { scratch } from '../../support/process.js';
import { hosted, plugin } from './support.js';

const bundle = (contents: string, more = {}) =>
  buildSync({
    stdin: { contents },
    ...{ bundle: true, format: 'cjs', platform: 'node', external: ['old', 'openclaw'], write: false, ...more },
  }).outputFiles![0]!.text;

const calling = (name: string, args = {}) => [{ toolCalls: [{ name, arguments: args }] }, 'done'];

async function report(files: Record<string, string | object>, path = Object.keys(files)[0]!.split('/')[0]) {
  const dir = scratch({ ...files, 'c.json': { plugins: { load: { paths: [`./${path}`] } } } });
  const { plugins } = await reportPlugins(await loadConfig(join(dir, 'c.json')));
  return { ...plugins[0]!, messages: plugins[0]!.problems.map(({ message }) => message) };
}

describe('modules', () => {
  const source = `import path from 'node:path'; import old from 'old'; export default path.basename('/a/b') + old();`;
  const old = { 'node_modules/old/index.js': `module.exports = () => '!';` };

  test.each([
    ['the entry', { 'a.js': bundle(source) }],
    ['a minified entry', { 'a.js': bundle(source, { minify: true }) }],
    ['imported by the entry', { 'a.js': `export { default } from './b.cjs';`, 'b.cjs': bundle(source) }],
    ['required by the entry', { 'a.js': `module.exports = require('./b.js');`, 'b.js': bundle(source) }],
  ])('a CommonJS bundle gets its default imports, as %s', async (_, files) => {
    expect((await importModule(join(scratch({ ...old, ...files }), 'a.js'))).default).toBe('b!');
  });

  test.each(['b.ts', 'b.mjs'])('%s gets its default imports when CommonJS requires it', async (name) => {
    const dir = scratch({ ...old, 'a.cjs': `module.exports = require('./${name}');`, [name]: source });
    expect((await importModule(join(dir, 'a.cjs'))).default).toBe('b!');
  });

  test('a bug at the top of a module names its file and line', async () => {
    const { reason } = await report({ 'p/index.ts': `import './b.js';`, 'p/b.js': '\nundefined.join();' });
    expect(reason).toMatch(/^Cannot read properties of undefined .*, at .*p.b\.js:2:/);
  });

  test('a plugin’s own zod 3 wins, so its guard keeps its default', async () => {
    const zod3 = join(dirname(createRequire(import.meta.url).resolve('zod/package.json')), 'v3/index.cjs');
    const { say, lastSent } = await hosted(
      {
        'p/node_modules/zod/index.js': `module.exports = require(${JSON.stringify(zod3)});`,
        // In zod 4, the outer default is not parsed, so the inner one is lost.
        'p/index.ts': `import { z } from 'zod';
          const { guard } = z.object({ guard: z.object({ on: z.boolean().default(true) }).default({}) }).parse({});
          ${plugin(`api.on('before_tool_call', () => ({ block: guard.on, blockReason: 'Guarded' }))`)}`,
      },
      {
        config: { load: { paths: ['./p'] } },
        tools: { wipe: { description: '', parameters: z.object({}), execute: () => 'Wiped' } },
        script: calling('wipe'),
      },
    );
    await say('go');
    expect(lastSent()).toBe('Guarded');
  });
});

describe('the SDK', () => {
  test.each(['core', 'tool-results'])('a tool answers with jsonResult from /%s', async (path) => {
    const code = `import { jsonResult } from 'openclaw/plugin-sdk/${path}';
      ${plugin(`api.registerTool({ name: 'look', execute: () => jsonResult({ a: 1 }) })`)}`;
    const { say, lastSent, logger } = await hosted({ 'p.js': code }, { script: calling('look') });
    await say('go');
    expect(lastSent()).toBe('{\n  "a": 1\n}');
    expect(logger.warnings).toEqual([]);
  });

  const from = `'openclaw/plugin-sdk/core'`;
  const named = `import { jsonResult, lacked as l } from ${from}; ${plugin('api.on("agent_end", () => [jsonResult, l])')}`;
  test.each([
    ['by name', { 'p/index.ts': named }],
    ['in a bundle', { 'p/index.js': bundle(named) }],
    ['from a namespace', { 'p/index.js': `import * as sdk from ${from}; export default () => () => sdk.lacked;` }],
    ['by require', { 'p/index.js': `const { jsonResult, lacked: l } = require(${from}); module.exports = () => {};` }],
    ['later', { 'p/index.js': `export default () => async () => { const { lacked } = await import(${from}); };` }],
    [
      'in another file, beside a type',
      {
        'p/index.ts': `export { default } from './b.js';`,
        'p/b.ts': `import { Api, lacked } from 'openclaw/plugin-sdk/other'; export default (_: Api) => () => lacked();`,
      },
    ],
  ])('an export that is lacking is named when it is imported %s', async (_, files) => {
    const { status, messages } = await report(files);
    expect(status).toBe('loaded');
    expect(messages.at(-1)).toBe('It imports lacked from openclaw/plugin-sdk, which turnstream does not have');
  });

  test('an installed OpenClaw still answers for the paths that are not ours', async () => {
    const dir = scratch({
      'node_modules/openclaw/plugin-sdk/other.js': 'exports.theirs = 7;',
      'a.ts': `export { theirs } from 'openclaw/plugin-sdk/other';`,
    });
    expect((await importModule(join(dir, 'a.ts'))).theirs).toBe(7);
  });

  test.each([
    ['readStringParam', [{ file_path: ' a ' }, 'filePath'], 'a'],
    ['readStringParam', [{ a: ' ' }, 'a'], undefined],
    ['readStringParam', [{ a: ' ' }, 'a', { allowEmpty: true, trim: false }], ' '],
    ['readNumberParam', [{ n: '2.5px' }, 'n', { integer: true }], 2],
    ['readNumberParam', [{ n: '2px' }, 'n', { strict: true }], undefined],
    ['readNumberParam', [{ n: 0 }, 'n', { positiveInteger: true }], undefined],
    ['readStringArrayParam', [{ a: [' x', 1, ''] }, 'a'], ['x']],
    ['stringEnum', [['a'], { description: 'd' }], { type: 'string', enum: ['a'], description: 'd' }],
    ['parseAgentSessionKey', ['agent:main:tg:1'], { agentId: 'main', rest: 'tg:1' }],
    ['parseAgentSessionKey', ['hook:a'], null],
    ['isSubagentSessionKey', ['agent:main:subagent:1'], true],
    ['isCronSessionKey', ['agent:main:main'], false],
  ])('%s(%j) is %j', (name, args, value) => expect((SDK_HELPERS as any)[name](...args)).toEqual(value));

  test('a required argument that is missing is an error', () =>
    expect(() => SDK_HELPERS.readStringParam({}, 'path', { required: true })).toThrow('path required'));
});

test.each([
  [
    'a channel, by its manifest',
    { 'p/openclaw.plugin.json': { id: 'p', channels: ['irc'] }, 'p/index.js': `import 'not-installed';` },
    /^It is a channel plugin, and that kind is not supported/,
  ],
  [
    'a channel, by its entry',
    {
      'p/index.js': `import { defineChannelPluginEntry } from 'openclaw/plugin-sdk/channel-core';
        export default defineChannelPluginEntry({});`,
    },
    /^It is a channel plugin/,
  ],
  ['a provider', { 'p.js': plugin('api.registerProvider({})') }, /^It is a provider plugin, and that kind is not/],
  ['another kind', { 'p.js': plugin('api.registerAgentHarness({})') }, /^It calls api.registerAgentHarness, which/],
])('the failure of %s says what is not supported', async (_, files, reason) =>
  expect((await report(files)).reason).toMatch(reason),
);

test('a plugin that does without its provider still loads, with a warning', async () => {
  const files = {
    'p/openclaw.plugin.json': { id: 'p', providers: ['x'] },
    'p/index.js': plugin('api.registerProvider?.()'),
  };
  expect(await report(files)).toMatchObject({ status: 'loaded', messages: [expect.stringMatching(/provider plugin/)] });
});

test('a matcher that names no tool on offer is reported once, and one name of several is enough', async () => {
  const { say, logger } = await hosted(
    `api.on('before_tool_call', () => {}, { matcher: ['exec', 'bash'], ifUnfired: 'warn' });
     api.on('after_tool_call', () => {}, { matcher: ['bash', 'Shell__Exec'] });`,
    { tools: { shell__exec: { description: '', parameters: z.object({}), execute: () => '' } } },
  );
  await say('one');
  await say('two');
  expect(logger.warnings).toEqual([
    'Plugin p: Its before_tool_call handler is for "exec", "bash", and no such tool is offered. Did you mean "shell__exec"?',
  ]);
});

describe('runCommandWithTimeout', () => {
  test('gives a plugin the output and the exit code, and passes arguments as text', async () => {
    const script = 'cat; echo "$0 $GIVEN"; echo oops >&2; exit 3';
    const { seen } = await hosted(`seen.push(api.runtime.system.runCommandWithTimeout(
      ['sh', '-c', ${JSON.stringify(script)}, '$(echo a)'], { timeoutMs: 100000, input: 'in ', env: { GIVEN: 'b' } }))`);
    expect(await seen[0]).toMatchObject({ stdout: 'in $(echo a) b\n', stderr: 'oops\n', code: 3, termination: 'exit' });
  });

  test.each([
    [10, { termination: 'timeout', code: 124, killed: true }],
    [{ noOutputTimeoutMs: 10 }, { termination: 'no-output-timeout', code: 124, noOutputTimedOut: true }],
  ])('ends a program after %j', async (options, result) =>
    expect(await runCommandWithTimeout(['sleep', '600'], options)).toMatchObject(result),
  );

  test('ends a program on an abort, and one that prints too much', async () => {
    const stop = new AbortController();
    const running = runCommandWithTimeout(['sleep', '600'], { signal: stop.signal });
    stop.abort();
    expect(await running).toMatchObject({ termination: 'signal', code: null });
    const flood = await runCommandWithTimeout(['yes'], { maxOutputBytes: 4 });
    expect(flood).toMatchObject({ stdout: 'y\ny\n', outputLimitExceeded: true });
  });

  test('rejects if the program cannot start', async () => {
    await expect(runCommandWithTimeout([join(scratch(), 'none')], 1000)).rejects.toThrow('ENOENT');
    await expect(runCommandWithTimeout('ls -l' as never, 1000)).rejects.toThrow('takes a list');
  });
});
