import { describe, expect, test } from 'vitest';
import { createHooks } from '../../../src/index.js';
import { loadPlugins } from '../../../src/app/load-plugins.js';
import { scratch } from '../../support/process.js';
import { hosted, plugin, watch } from './support.js';

const tells = plugin('seen.push(api.id)');
const at = (...paths: string[]) => ({ load: { paths } });
const loaded = async (files: Record<string, string | object>, config: object) => (await hosted(files, { config })).seen;
const folder = (manifest: string | object, code = tells) => ({
  'x/openclaw.plugin.json': manifest,
  'x/index.ts': code,
});

describe('finding plugins', () => {
  test.each([
    ['a single file', { 'my.guard.ts': tells }, './my.guard.ts', ['my.guard']],
    ['a folder with no manifest', { 'x/index.mjs': tells }, 'x', ['x']],
    ['a folder with one', folder({ id: 'named', unofficial: 1, kind: 'invented' }), 'x', ['named']],
    ['the entry beside a manifest', folder({ id: 'named' }), 'x/index.ts', ['named']],
    ['a manifest with a BOM and comments', folder('\ufeff{ // note\r\n id: "named", }'), 'x', ['named']],
    [
      'a folder of plugins',
      {
        'all/b.ts': tells,
        'all/a/index.js': tells,
        'all/b.test.ts': '!',
        'all/_lib.ts': '!',
        'all/package.json': { type: 'module' },
      },
      'all',
      ['a', 'b'],
    ],
    [
      'an installed package that hides its files',
      {
        'node_modules/@s/x/package.json': { exports: {}, openclaw: { extensions: ['./src/main.ts'] } },
        'node_modules/@s/x/openclaw.plugin.json': { id: 'pkg' },
        'node_modules/@s/x/src/main.ts': tells,
      },
      '@s/x',
      ['pkg'],
    ],
    [
      'a built entry before its source',
      {
        'x/package.json': { openclaw: { extensions: ['a.ts'], runtimeExtensions: ['a.js'] } },
        'x/a.ts': '!',
        'x/a.js': tells,
      },
      'x',
      ['x'],
    ],
  ])('%s', async (_, files, path, ids) => expect(await loaded(files, at(path, path))).toEqual(ids));

  test.each([
    `export default { id: 'p', tag: 'p', register() { seen.push(this.tag) } }`,
    `import { definePluginEntry } from 'openclaw/plugin-sdk/plugin-entry'; export default definePluginEntry({ register: (api) => seen.push(api.id) })`,
    `export function register(api) { seen.push(api.id) }`,
    `module.exports = (api) => seen.push(api.id)`,
    `module.exports = { default: { default: { register: (api) => seen.push(api.id) } } }`,
    `const { emptyPluginConfigSchema } = require('openclaw/plugin-sdk'); module.exports = { configSchema: emptyPluginConfigSchema(), register: (api) => seen.push(api.id) }`,
  ])('the export %s', async (code) => expect(await loaded({ 'p.js': code }, {})).toEqual(['p']));

  test('what lies in .openclaw/extensions loads only when it is named', async () => {
    const files = { '.openclaw/extensions/a/index.ts': tells, '.openclaw/extensions/b/index.ts': tells };
    expect(await loaded(files, { ...at(), entries: { b: {} } })).toEqual(['b']);
  });
});

describe('choosing', () => {
  const files = { 'a.js': tells, 'b/index.js': tells, 'b/openclaw.plugin.json': { id: 'b', kind: 'memory' } };
  test.each([
    [{}, ['a', 'b'], []],
    [{ enabled: false }, [], []],
    [{ entries: { a: { enabled: false, apiKey: 'x', env: {} } } }, ['b'], []],
    [{ allow: ['a', 'b'], deny: ['a'] }, ['b'], []],
    [{ ...at('.'), allow: ['a'] }, ['a'], ['Plugin b is not loaded: it is not in plugins.allow']],
    [{ slots: { memory: 'none' } }, ['a'], ['Plugin b is not loaded: plugins.slots.memory is "none"']],
    [
      { entries: { redcat: { optional: true } } },
      ['a', 'b'],
      [expect.stringMatching(/"redcat".*Did you mean "redact"/)],
    ],
  ])('%j', async (config, ids, warnings) => {
    const { seen, logger } = await hosted(files, { config: { ...at('a.js', 'b'), ...config } });
    expect([seen, logger.warnings]).toEqual([ids, warnings]);
  });

  test('a built-in plugin loads by its id, and needs no permission', async () => {
    const { hooks, logger } = await hosted(
      { 'kb/a.md': '# Plums\nRipe in May.' },
      { config: { ...at(), entries: { knowledge: { config: { dir: 'kb' }, hooks: { timeoutMs: 70 } } } } },
    );
    expect(hooks.list('before_prompt_build')).toMatchObject([{ pluginId: 'knowledge', timeoutMs: 70 }]);
    expect(logger.warnings).toEqual([]);
  });
});

describe('config', () => {
  const configSchema = {
    type: 'object',
    additionalProperties: false,
    properties: { n: { type: 'number', default: 3 }, s: { type: 'string' } },
  };
  const files = folder({ id: 'x', configSchema }, `seen.push('ran'); ${plugin('seen.push(api.pluginConfig)')}`);

  test('defaults are filled in', async () => {
    expect(await loaded(files, { ...at('x'), entries: { x: { config: { s: 'a' } } } })).toEqual([
      'ran',
      { n: 3, s: 'a' },
    ]);
  });

  test('a wrong one is refused by path, before any code runs', async () => {
    const seen = watch();
    const config = { ...at('x'), entries: { x: { config: { n: 'a', typo: 1 } } } };
    await expect(loadPlugins(createHooks(), config, { baseDir: scratch(files) })).rejects.toThrow(
      'plugins.entries.x.config, with its defaults, does not fit the manifest: typo is not a known key; n must be number',
    );
    expect(seen).toEqual([]);
  });
});

describe('a failure', () => {
  const guard = `api.on('before_tool_call', () => ({ block: true }));`;
  const faults: [string, Record<string, string | object>, RegExp][] = [
    ['a missing path', {}, /no such file or folder/],
    ['a throw', { 'x/index.js': plugin(`${guard} throw new Error('no key')`) }, /no key/],
    ['async registration', { 'x/index.js': `export default async (api) => { ${guard} }` }, /registers asynchronously/],
    ['no export', { 'x/index.js': 'export const a = 1' }, /default export must be/],
    ['a missing dependency', { 'x/index.js': `import 'left-pad-9'; ${tells}` }, /left-pad-9/],
    ['a broken manifest', folder('{ id: '), /openclaw\.plugin\.json cannot be read/],
    ['a manifest with no id', folder({}), /openclaw\.plugin\.json: id: It is missing/],
    ['another id', folder({ id: 'x' }, `export default { id: 'y', register() {} }`), /"y", unlike its manifest/],
    ['an unbuilt entry', { 'x/package.json': { openclaw: { extensions: ['dist/a.js'] } } }, /need building/],
    ['an entry outside', { 'x/package.json': { openclaw: { extensions: ['../ok.js'] } } }, /outside its folder/],
    [
      'a service that fails',
      { 'x/index.js': plugin(`${guard} api.registerService({ id: 's', start() { throw new Error('busy') } })`) },
      /service s did not start: busy/,
    ],
  ];
  const ok = { 'ok.js': plugin(`api.on('message_sent', () => {})`) };

  test.each(faults)('%s stops the start, and leaves nothing', async (_, files, reason) => {
    const hooks = createHooks();
    const agent: any = { events$: { subscribe: () => ({ unsubscribe() {} }) } };
    const starting = loadPlugins(hooks, at('ok.js', './x'), { baseDir: scratch({ ...ok, ...files }) }).then((plugins) =>
      plugins.start(agent),
    );
    await expect(starting).rejects.toThrow(reason);
    expect(hooks.list().filter(({ pluginId }) => pluginId !== 'system-events')).toEqual([]);
  });

  test.each(faults)('%s of an optional plugin is a warning', async (_, files, reason) => {
    const config = { ...at('./x', 'ok.js'), entries: { x: { optional: true } } };
    const { hooks, logger } = await hosted({ ...ok, ...files }, { config });
    expect(logger.warnings).toEqual([expect.stringMatching(reason)]);
    expect([hooks.list('before_tool_call').length, hooks.list('message_sent').length]).toEqual([0, 1]);
  });

  test('two plugins with one id are refused', async () => {
    await expect(hosted({ 'a/p.js': tells, 'b/p.js': tells }, { config: at('a', 'b') })).rejects.toThrow(
      /b.p\.js has the same id/,
    );
  });
});
