import { join } from 'node:path';
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { createRouter } from '../../../src/gateway/http/router.js';
import { openApp } from '../../../src/app/app.js';
import { loadConfig } from '../../../src/app/config/load.js';
import { listen } from '../../../src/app/serve/listen.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';
import { plugin } from './support.js';

const TOKEN = 'dummy-operator-token';
const source = (routes: string) =>
  `import { text } from 'node:stream/consumers';
  ${plugin(`const route = (path, auth, handler, match) => api.registerHttpRoute({ path, auth, handler, match }); ${routes}`)}`;

async function serving(routes: string, entry: object = { openRoutes: true }) {
  const dir = scratch({
    'p.js': source(routes),
    'c.json': { plugins: { load: { paths: ['./p.js'] }, entries: { p: entry } } },
  });
  const logger = recordingLogger();
  const loaded = await loadConfig(join(dir, 'c.json'));
  const app = await openApp(loaded, { logger, only: ['plugins'] });
  const route = createRouter({
    token: TOKEN,
    logger,
    webhooks: () => (async () => undefined) as never,
    mounts: () => app.mounts,
  });
  const listener = await listen((request) => route(request), '127.0.0.1', 0);
  onTestFinished(() => listener.close().then(() => app.close()));
  const ask = async (path: string, init?: RequestInit) => {
    const response = await fetch(listener.url + path, init);
    return `${response.status} ${response.ok ? await response.text() : ''}`.trim();
  };
  const reload = (next: string) => (writeFileSync(join(dir, 'p.js'), source(next)), app.reload(loaded));
  return { ask, reload, logger };
}

test('a route gets Node’s request and response, behind the token unless it is the plugin’s to check', async () => {
  const { ask } = await serving(`
    route('/acme', 'gateway', (req, res) => res.end('private ' + req.url), 'prefix');
    route('/acme/hook', 'plugin', async (req, res) => { res.statusCode = 201; res.end(await text(req)); });`);
  expect(await ask('/acme/hook?x=1', { method: 'POST', body: 'hello' })).toBe('201 hello');
  expect(await ask('/acme/hook/more')).toBe('401');
  expect(await ask('/acme/a?b', { headers: { authorization: `Bearer ${TOKEN}` } })).toBe('200 private /acme/a?b');
  expect(await ask('/acmes')).toBe('404');
});

test('a route may pass, fail or answer late, and a reload swaps it', async () => {
  const { ask, reload, logger } = await serving(`
    route('/pass', 'plugin', () => false);
    route('/fail', 'plugin', () => { throw new Error('no disk'); });
    route('/late', 'plugin', (req, res) => void setImmediate(() => res.end('late')));
    route('/unsaid', undefined, (req, res) => res.end());
    route('/api/mine', 'plugin', () => false);`);
  expect(await Promise.all(['/pass', '/fail', '/late', '/unsaid'].map((path) => ask(path)))).toEqual([
    '404',
    '500',
    '200 late',
    '404',
  ]);
  expect(logger.errors).toEqual(['GET /fail failed: The route of the plugin p threw: no disk']);
  expect(logger.warnings).toEqual([
    'Plugin p: Its route /unsaid is left out: its auth must be "gateway" or "plugin"',
    "Plugin p: Its route /api/mine needs the operator's token, as all below /api does",
  ]);
  await reload(`route('/pass', 'plugin', (req, res) => res.end('new'));`);
  expect(await ask('/pass')).toBe('200 new');
  expect(await ask('/late')).toBe('404');
});

test('a route that needs no token is served only if the config says so, and /readyz never', async () => {
  const { ask, logger } = await serving(
    `for (const [path, auth] of [['/open', 'plugin'], ['/closed', 'gateway'], ['readyz/', 'gateway']])
      route(path, auth, (req, res) => res.end());`,
    {},
  );
  expect(await Promise.all(['/open', '/closed', '/readyz'].map((path) => ask(path)))).toEqual(['404', '401', '404']);
  expect(logger.warnings).toEqual([
    'Plugin p: Its route /open is left out, since it would need no token. To serve it, set plugins: { entries: { "p": { openRoutes: true } } }',
    "Plugin p: Its route /readyz is left out: that is the gateway's own",
  ]);
});
