import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Libsql from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { checkServe } from '../../src/app/check.js';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { hook } from '../openclaw/directory-hooks/support.js';
import { plugin } from '../openclaw/plugins/support.js';
import { runCli, scratch } from '../support/process.js';
import { telegramMock } from '../support/telegram-mock.js';

const BASE = { model: 'demo', gateway: { port: 0 } };
const project = (config: object, files = {}) => scratch({ 'turnstream.json5': { ...BASE, ...config }, ...files });
const webhooks = (...channels: string[]) => ({
  enabled: true,
  token: 'dummy',
  mappings: channels.map((channel) => ({ id: channel, messageTemplate: 'Hi', channel })),
});

async function checked(dir: string) {
  const { problems, warnings } = await checkServe(join(dir, 'turnstream.json5'));
  const short = (lines: string[]) =>
    lines.map((line) => line.replaceAll(`${dir}/`, '').replace('turnstream.json5: ', ''));
  return { problems: short(problems), warnings: short(warnings) };
}

async function listener() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { server, port: (server.address() as AddressInfo).port };
}

test('a mapping to a channel that does not exist is told as serve tells it, with exit code 1', async () => {
  const cwd = project({ hooks: webhooks('ops') });
  const [check, serve] = await Promise.all([
    runCli(['check'], { cwd }),
    runCli(['serve'], { cwd: project({ hooks: webhooks('ops') }) }),
  ]);
  const problem = 'turnstream.json5: The webhook mapping "ops" is refused: there is no channel "ops" in the config';
  expect(check).toEqual({ code: 1, stdout: `problem  ${cwd}/${problem}\n1 problem would stop serve.\n`, stderr: '' });
  expect(serve).toMatchObject({ code: 1, stderr: expect.stringContaining(problem) });
});

test('a good config passes, nothing is stored, and no service starts', async () => {
  const noisy = plugin(
    `console.log('noise'); setInterval(() => {}, 1000); api.registerService({ id: 's', start: () => process.exit(9) })`,
  );
  const cwd = project(
    {
      plugins: { load: { paths: ['./p.js'] }, entries: { audit: {}, budget: { config: { perSession: 9 } } } },
      log: { file: 'logs/a' },
      recording: {},
    },
    { 'p.js': noisy },
  );
  const { code, stdout } = await runCli(['check', '--json'], { cwd });
  expect(JSON.parse(stdout)).toEqual({
    problems: [],
    warnings: ['Plugin p: Only serve starts its services, so they were not tried'],
  });
  expect(code).toBe(0);
  expect(readdirSync(cwd).sort()).toEqual(['p.js', 'turnstream.json5']);
});

test('every problem is told at once', async () => {
  const { port } = await listener();
  const config = {
    ...{ model: 'a/x', fallbacks: ['b'], handoffs: ['nobody'], workspace: 'gone', stateDir: 'file/state' },
    ...{ gateway: { port }, log: { file: '.' }, recording: { file: 'file' }, heartbeat: { channel: 'beat' } },
    hooks: webhooks('one', 'two'),
    plugins: { load: { paths: ['./p.js', './q.js'] } },
  };
  const { problems } = await checked(
    project(config, { file: '{"version":99}', 'p.js': plugin(`throw new Error('No')`) }),
  );
  expect(problems).toEqual(
    [
      /^model: There is no provider "a"/,
      /^fallbacks.0: Write it as provider\/id/,
      /^handoffs\[0\]: There is no agent "nobody"/,
      /^Cannot record to file: .*version 99/,
      /^workspace: gone is not a folder/,
      /^Plugin p \(p.js\) did not load: .*No/,
      /^Plugin q \(q.js\) did not load: There is no such file/,
      /^heartbeat.channel is "beat"/,
      /^The webhook mapping "one" is refused/,
      /^The webhook mapping "two" is refused/,
      /^log.file: .* is not a file/,
      /^stateDir: file\/state cannot be written: file is not a folder/,
      /^The gateway cannot listen .*EADDRINUSE/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test('an unset variable does not hide the other mistakes in the file, and is told once', async () => {
  const { problems } = await checked(project({ databaseUrl: '${NOT_SET_IN_TESTS}', limits: { step: 1 } }));
  expect(problems).toEqual([
    expect.stringMatching(/^databaseUrl: The environment variable NOT_SET_IN_TESTS is not set/),
    'limits.step: There is no such key. Did you mean "steps"?',
  ]);
});

test('what serve starts without is a warning, and so is a guard for a tool that nothing offers', async () => {
  const server = fileURLToPath(new URL('../mcp/small-server.mjs', import.meta.url));
  const guard = plugin(
    `for (const tool of ['exec', 'web_search']) api.on('before_tool_call', () => {}, { matcher: [tool] })`,
  );
  const config = {
    plugins: { load: { paths: ['./guard.js', './extra.js'] }, entries: { extra: { optional: true } } },
    hooks: { internal: { entries: { bad: { enabled: true } } } },
    mcpServers: {
      ref: { command: process.execPath, args: [server, 'stdio'], rename: { who: 'exec' } },
      gone: { command: './gone' },
    },
  };
  const files = { 'guard.js': guard, 'extra.js': '!', ...hook('hooks/bad', { events: ['command:new'] }, '!') };
  expect(await checked(project(config, files))).toEqual({
    problems: [],
    warnings: [
      expect.stringMatching(/^The hook bad did not load/),
      expect.stringMatching(/^Plugin extra \(extra.js\) did not load/),
      expect.stringMatching(/^The MCP server gone did not start/),
      expect.stringMatching(
        /^Plugin guard: Its before_tool_call handler is for "web_search", and no such tool is offered/,
      ),
    ],
  });
});

test('a bot’s token is tried, and a wrong one hides no other problem', async () => {
  const telegram = await telegramMock();
  const good = { ...telegram.config, allowFrom: [telegram.ada] };
  const channels = { good, bad: { ...good, token: '1:wrong' }, lost: { ...good, agentId: 'nobody' } };
  expect((await checked(project({ channels, hooks: webhooks('good', 'ops') }))).problems).toEqual([
    expect.stringMatching(/^channels.bad: .*token/),
    expect.stringMatching(/^channels.lost.agentId is "nobody"/),
    expect.stringMatching(/^The webhook mapping "ops" is refused/),
  ]);
});

test('beside a running gateway, its own inbox and port are no problem', async () => {
  const dir = project({ gateway: { port: (await listener()).port } });
  const backend = await openSqlite(join(dir, '.turnstream/inbox.sqlite'));
  onTestFinished(() => backend.close());
  expect(await checked(dir)).toEqual({
    problems: [],
    warnings: [expect.stringMatching(/^A gateway is using .turnstream/)],
  });
});

test('an inbox of a later release and an empty token are problems', async () => {
  const dir = project({}, { '.turnstream/gateway-token': '\n' });
  const inbox = new Libsql(join(dir, '.turnstream/inbox.sqlite'));
  inbox.exec('PRAGMA user_version = 99');
  inbox.close();
  expect((await checked(dir)).problems).toEqual([
    expect.stringMatching(/gateway-token is empty/),
    expect.stringMatching(/has version 99/),
  ]);
});

test('a database that refuses the connection is a problem, told without its password', async () => {
  const { server, port } = await listener();
  await once(server.close(), 'close');
  const { problems } = await checked(project({ databaseUrl: `postgres://a:dummy@127.0.0.1:${port}/a` }));
  expect(problems).toEqual([`The database (databaseUrl) cannot be opened: connect ECONNREFUSED 127.0.0.1:${port}`]);
});

test.each([
  ['plugins.enabled is false', { plugins: { enabled: false, entries: { audit: { enabled: true } } } }],
  ['it is in plugins.deny', { plugins: { deny: ['audit'], entries: { audit: { enabled: true } } } }],
  [
    'hooks.internal.enabled is false',
    { hooks: { internal: { enabled: false, entries: { 'command-logger': { enabled: true } } } } },
  ],
])('an entry that says enabled: true, while %s, is a warning', async (why, config) => {
  const warning = expect.stringContaining(`${why}, although its entry says enabled: true`);
  expect(await checked(project(config))).toEqual({ problems: [], warnings: [warning] });
});
