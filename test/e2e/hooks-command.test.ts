import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import JSON5 from 'json5';
import { expect, it, onTestFinished } from 'vitest';
import { setFlag } from '../../src/openclaw/directory-hooks/edit-json5.js';
import { runCli, scratch } from '../support/process.js';
import { greeter, hook } from '../openclaw/directory-hooks/support.js';

const statuses = async (cwd: string) => {
  const { hooks } = JSON.parse((await runCli(['hooks', 'list', '--json'], { cwd })).stdout) as {
    hooks: Record<string, string>[];
  };
  return Object.fromEntries(hooks.map(({ name, status }) => [name, status]));
};

it.each([
  ['{}', '{ "a": { "b": true }}'],
  ['{ a: { b: false /* x */ } }', '{ a: { b: true /* x */ } }'],
  ['\ufeff{\r\n\tz: "//}" // }\r\n}', '\ufeff{\r\n\tz: "//}", // }\r\n\t"a": { "b": true }\r\n}'],
  [
    "{\n  // a: 1\n  'a': {\n    c: [{ b: 1 }],\n  },\n}",
    `{\n  // a: 1\n  'a': {\n    c: [{ b: 1 }],\n    "b": true,\n  },\n}`,
  ],
])('sets a flag in %j and touches nothing else', (before, after) => {
  expect(setFlag(before, ['a', 'b'], true)).toBe(after);
});

it('sets a flag in any document, and JSON stays JSON', () => {
  const property = fc.property(
    fc.dictionary(fc.string(), fc.jsonValue()),
    fc.string(),
    fc.nat(2),
    (object, key, indent) => {
      const expected: unknown = JSON.parse(JSON.stringify({ ...object, [key]: false }));
      expect(JSON.parse(setFlag(JSON.stringify(object, undefined, indent), [key], false))).toEqual(expected);
      const plain = JSON5.parse<object>(setFlag(JSON5.stringify(object, undefined, indent), [key], false));
      expect(JSON.parse(JSON.stringify(plain))).toEqual(expected);
    },
  );
  fc.assert(property, { seed: 1 });
});

it('lists, explains and checks without importing a handler', async () => {
  const cwd = scratch({
    ...hook('hooks/exits', { events: ['command'] }, 'process.exit(9)'),
    ...hook('hooks/needy', { events: ['command'], requires: { bins: ['no-such-bin'] } }),
    ...hook('hooks/odd', { events: ['session:patch'] }),
  });
  const run = (...args: string[]) => runCli(['hooks', ...args], { cwd });
  expect((await run()).stdout).toMatch(/^exits +disabled +workspace +command$/m);
  expect((await run('info', 'needy')).stdout).toContain('It needs the program no-such-bin');
  expect(await run('info', 'neddy')).toMatchObject({ code: 1, stderr: expect.stringContaining('"needy"') as unknown });
  expect(await run('enable', 'needy')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no-such-bin') as unknown,
  });
  expect(await run('check')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^5 hooks: 0 ready, 3 disabled, 1 missing, 1 broken[^]*session:patch/) as unknown,
  });
});

it('switches one hook and no other, and keeps comments and variables', async () => {
  const config = '// Mine\n{\n  systemPrompt: "${HOME}",\n  hooks: { internal: { enabled: true } }, // All\n}\n';
  const cwd = scratch({ 'turnstream.json5': config, ...greeter('hooks/greet', 'Welcome') });
  await runCli(['hooks', 'disable', 'session-memory'], { cwd });
  await runCli(['hooks', 'enable', 'greet'], { cwd });
  expect(await statuses(cwd)).toEqual({ 'command-logger': 'ready', 'session-memory': 'disabled', greet: 'ready' });
  expect(readFileSync(join(cwd, 'turnstream.json5'), 'utf8')).toMatch(/^\/\/ Mine\n[^]*"\$\{HOME\}"[^]*\/\/ All\n/);
  const { stdout, stderr } = await runCli(['run', '/new'], { cwd });
  expect(stdout + stderr).toContain('Welcome');
});

it('installs a folder all or nothing, and replaces it only when told to', async () => {
  const cwd = scratch({
    ...greeter('good/greet', 'Welcome'),
    ...greeter('bad/fine', 'x'),
    ...hook('bad/typo', { events: ['comand'] }),
  });
  const install = (...args: string[]) => runCli(['hooks', 'install', ...args], { cwd });
  expect(await install('bad')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('bad/typo/HOOK.md') as unknown,
  });
  expect((await install('./absent')).stderr).toContain('is not a folder');
  expect((await install('good')).stdout).toBe('Installed and enabled greet\n');
  expect((await install('good')).stderr).toContain('--force');
  expect((await install('good', '--force')).code).toBe(0);
  expect(readdirSync(join(cwd, '.turnstream'))).toEqual(['.gitignore', 'hooks']);
  expect(await statuses(cwd)).toEqual({ 'command-logger': 'disabled', 'session-memory': 'disabled', greet: 'ready' });
});

it('installs an npm package with its dependencies, and runs no script', async () => {
  const cwd = scratch();
  const scripts = { postinstall: `touch ${join(cwd, 'ran')}` };
  const packages: Record<string, { manifest: object; files: object }> = {
    '@acme/pack': {
      manifest: { dependencies: { word: '1.0.0' }, openclaw: { hooks: ['./greet'] } },
      files: hook(
        'package/greet',
        { events: ['command:new'] },
        "(event) => event.messages.push(word);\nimport word from 'word'",
      ),
    },
    word: { manifest: {}, files: { 'package/index.js': "module.exports = 'Welcome';" } },
  };
  const registry = createServer(({ url = '', headers }, response) => {
    const [name, archive] = decodeURIComponent(url.slice(1)).split('/-/');
    if (!packages[name]) return response.writeHead(404).end('{}');
    const manifest = { name, version: '1.0.0', scripts, ...packages[name].manifest };
    if (archive) return response.end(execFileSync('tar', ['cz', 'package'], { cwd: dirs[name] }));
    const dist = { tarball: `http://${headers.host}/${name}/-/it.tgz` };
    return response.end(
      JSON.stringify({ name, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': { ...manifest, dist } } }),
    );
  });
  const dirs = Object.fromEntries(
    Object.entries(packages).map(([name, { manifest, files }]) => [
      name,
      scratch({ ...files, 'package/package.json': { name, version: '1.0.0', scripts, ...manifest } }),
    ]),
  );
  await new Promise<void>((resolve) => registry.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void registry.close());
  const env = {
    npm_config_registry: `http://127.0.0.1:${(registry.address() as AddressInfo).port}`,
    npm_config_update_notifier: 'false',
  };

  expect(await runCli(['hooks', 'install', '@acme/pack@^1'], { cwd, env })).toMatchObject({
    code: 0,
    stdout: 'Installed and enabled greet\n',
  });
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
  const { stdout, stderr } = await runCli(['run', '/new'], { cwd });
  expect(stdout + stderr).toContain('Welcome');
});
