import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createAgent, createHooks, textOf, type Model } from 'turnstream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/app/config/load.js';
import type { McpServerOptions } from '../../src/mcp/config.js';
import { connectMcp } from '../../src/mcp/connect.js';
import { offeredName } from '../../src/mcp/convert.js';
import { openApp } from '../../src/app/app.js';
import { scriptedModel } from '../../src/testing/scripted-model.js';
import { recordingLogger } from '../support/logger.js';
import { runCli, scratch, startCli, startNode } from '../support/process.js';

const everything = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
const LONG = 'ref__trigger-long-running-operation';
const eventually = (check: () => void) => vi.waitFor(check, { timeout: 100_000 });

/** The reference server behind a shell, as `npx` would run it. A stubborn one ignores both EOF and SIGTERM. */
function overStdio(stubborn = false) {
  const dir = scratch({
    'server.mjs': `import { appendFileSync } from 'node:fs';
      appendFileSync('pids', process.pid + ' ');
      await import(${JSON.stringify(everything)});
      ${stubborn ? "setInterval(() => {}, 1000); process.on('SIGTERM', () => {});" : ''}`,
  });
  const pids = () => readFileSync(join(dir, 'pids'), 'utf8').trim().split(' ').map(Number);
  return { dir, pids, server: { command: 'sh', args: ['-c', '"$0" server.mjs; exit', process.execPath] } };
}

/** A killed process that nobody has reaped yet is a zombie, and counts as gone. */
function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return !(process.platform === 'linux'
      ? /\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
      : execFileSync('ps', ['-o', 'stat=', '-p', `${pid}`]).includes('Z'));
  } catch {
    return false;
  }
}

async function connected(server: McpServerOptions) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const mcp = await connectMcp({ ref: server }, { logger });
  onTestFinished(() => mcp.close());
  hooks.use(mcp);
  const call = async (name: string, args = {}) => {
    const model = scriptedModel([{ toolCalls: [{ name, arguments: args }] }, 'Done']);
    await createAgent({ hooks, model }).send({ sessionKey: 'a', content: 'Go' });
    const result = model.requests[1].messages.at(-1)!;
    return { ...result, text: textOf(result), tools: model.requests[0].tools };
  };
  return { hooks, logger, mcp, call };
}

it('offers a tool under the name that its entry gives, which guards see', async () => {
  const args = [fileURLToPath(new URL('../mcp/small-server.mjs', import.meta.url)), 'stdio'];
  const { hooks, logger, call } = await connected({
    command: process.execPath,
    args,
    rename: { who: 'exec' },
  });
  const guard = vi.fn();
  hooks.on('before_tool_call', guard, { matcher: ['exec'] });
  const { text, tools } = await call('exec');
  expect(text).toMatch(/^\d+\/1$/);
  expect(guard).toHaveBeenCalledOnce();
  expect(tools.map(({ name }) => name).slice(0, 2)).toEqual(['exec', 'ref__hang']);
  expect(logger.warnings).toEqual([]);
});

it('does not start with a rename of a tool that the server lacks, which would leave the real one unguarded', async () => {
  const args = [fileURLToPath(new URL('../mcp/small-server.mjs', import.meta.url)), 'stdio'];
  await expect(connected({ command: process.execPath, args, rename: { gorw: 'write' } })).rejects.toThrow(
    'mcpServers.ref.rename: The server has no tool "gorw" to rename. Did you mean "grow"?',
  );
});

it('refuses a misspelt option or key, and outlives a logger that fails', async () => {
  await expect(connectMcp({}, { loger: console } as never)).rejects.toThrow('Did you mean "logger"?');
  await expect(connectMcp({ a: { command: 'a', renam: {} } as never })).rejects.toThrow('Did you mean "rename"?');
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const fail: any = () => Promise.reject(new Error('full'));
  await (await connectMcp({ a: { command: './no-such-server' } }, { logger: { warn: fail, error: fail } })).close();
  expect(logged).toHaveBeenCalledWith(expect.stringMatching(/logger failed \(full\).*did not start/));
});

it('refuses to give two tools one name', async () => {
  const servers = { a: { command: 'a', rename: { run: 'exec' } }, b: { command: 'b', rename: { sh: 'exec' } } };
  await expect(connectMcp(servers)).rejects.toThrow('"exec" is already the name of run of the server a');
});

it('offers a stdio server’s tools, checked and behind the guards', async () => {
  const { dir, server } = overStdio();
  vi.stubEnv('HOST_SECRET', 'dummy');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { hooks, call } = await connected({ ...server, cwd: dir, env: { GIVEN: 'yes' } });

  const sum = await call('ref__get-sum', { a: 2, b: 3 });
  expect(sum).toMatchObject({ isError: false, text: 'The sum of 2 and 3 is 5.' });
  expect(sum.tools.find(({ name }) => name === 'ref__echo')?.parameters).toMatchObject({ required: ['message'] });
  expect((await call('ref__get-sum', { a: '2', b: '3' })).text).toBe(sum.text);
  expect((await call('ref__get-sum', { a: 'two' })).text).toMatch(/b is required; a must be number/);
  expect(await call('ref__get-tiny-image')).toMatchObject({
    content: expect.arrayContaining([expect.objectContaining({ type: 'image', mimeType: 'image/png' })]) as unknown,
  });
  expect((await call('ref__get-resource-links', { count: 1 })).text).toMatch(/\[Resource .*demo:/);
  const env = JSON.parse((await call('ref__get-env')).text) as Record<string, string>;
  expect([env.GIVEN, env.HOST_SECRET]).toEqual(['yes', undefined]);

  hooks.on('before_tool_call', () => ({ block: true, blockReason: 'No echoes' }), { matcher: ['ref__echo'] });
  expect((await call('ref__echo', { message: 'hi' })).text).toContain('No echoes');
});

it('gives an error result when the server dies in a call, and restarts it for the next', async () => {
  const { dir, server, pids } = overStdio();
  const { hooks, call, mcp } = await connected({ ...server, cwd: dir });
  hooks.on('before_tool_call', () => void process.kill(pids()[0], 'SIGKILL'), { matcher: [LONG] });
  expect(await call(LONG, { duration: 600 })).toMatchObject({
    isError: true,
    text: expect.stringContaining('The MCP server ref stopped') as unknown,
  });
  const results = await Promise.all(['a', 'b'].map((message) => call('ref__echo', { message })));
  expect(results.map(({ text }) => text)).toEqual(['Echo: a', 'Echo: b']);
  expect(pids()).toHaveLength(2);
  await mcp.close();
  expect((await call('ref__echo', { message: 'c' })).text).toContain('has been closed');
  expect(pids().filter(isRunning)).toEqual([]);
});

it('gives a call up at its deadline', async () => {
  const { dir, server } = overStdio();
  const { call } = await connected({ ...server, cwd: dir, timeoutMs: 50 });
  expect((await call(LONG, { duration: 600 })).text).toContain('timed out after 50ms');
});

it('works over HTTP, through a death in a call and a restart between calls', async () => {
  const listen = async (port = '0') => {
    const started = startNode([fileURLToPath(new URL('../mcp/http-server.mjs', import.meta.url)), port]);
    return { ...started, port: (await started.printed(/port (\d+)/))[1] };
  };
  const first = await listen();
  const { call } = await connected({
    url: `http://127.0.0.1:${first.port}/mcp`,
    headers: { authorization: 'Bearer dummy' },
  });
  expect((await call('ref__echo', { message: 'one' })).text).toBe('Echo: one');

  const dying = call(LONG, { duration: 600 });
  await first.printed(/got tools\/call trigger-long/);
  first.child.kill('SIGKILL');
  expect((await dying).text).toContain('The MCP server ref stopped');
  expect((await call('ref__echo', { message: 'down' })).text).toContain('The MCP server ref did not start');

  const second = await listen(first.port);
  expect((await call('ref__echo', { message: 'two' })).text).toBe('Echo: two');
  second.child.kill('SIGKILL');
  await second.ended;
  await listen(first.port);
  expect((await call('ref__echo', { message: 'three' })).text).toBe('Echo: three');
});

it.each([
  [{ command: '/no/such/program' }, 'ENOENT'],
  [{ command: process.execPath, args: ['-e', 'console.error("Set FOO first"); process.exit(1)'] }, 'Set FOO first'],
  [{ command: process.execPath, args: ['-e', 'process.stdin.resume()'], startTimeoutMs: 50 }, 'timed out'],
])('says why %j did not start', async (server, cause) => {
  const { logger } = await connected(server);
  expect(logger.errors).toEqual([expect.stringMatching(new RegExp(`^The MCP server ref did not start: .*${cause}`))]);
});

it('refuses settings that could not work', async () => {
  await expect(connectMcp({ a: {} })).rejects.toThrow('either command or url');
  await expect(connectMcp({ a: { command: 'x', headers: {} } })).rejects.toThrow('does not go with command');
});

it('gives distinct names that providers accept', () => {
  const names = ['a.b', 'a b', 'a_b', `${'x'.repeat(99)}1`, `${'x'.repeat(99)}2`].map((tool) => offeredName('s', tool));
  expect(new Set(names).size).toBe(5);
  for (const name of names) expect(name).toMatch(/^[\w-]{1,64}$/);
});

it('keeps an unchanged server through a reload, and stops a removed one', async () => {
  const { dir, server, pids } = overStdio();
  const withServers = async (mcpServers: object) => loadConfig(join(scratch({ 'c.json': { mcpServers } }), 'c.json'));
  const both = { ref: { ...server, cwd: dir } };
  const model = scriptedModel(['a', 'b']);
  const app = await openApp(await withServers(both), { model: model as Model, logger: recordingLogger() });
  onTestFinished(() => app.close());
  await app.reload(await withServers(both));
  await app.agent.send({ sessionKey: 'a', content: 'Go' });
  expect(pids().map(isRunning)).toEqual([true]);
  await app.reload(await withServers({}));
  await app.agent.send({ sessionKey: 'a', content: 'Go' });
  expect(pids().map(isRunning)).toEqual([false]);
  expect(model.requests.map(({ tools }) => tools.some(({ name }) => name === 'ref__echo'))).toEqual([true, false]);
});

it('leaves no stubborn server behind, when the command ends or is killed', async () => {
  const { dir, server, pids } = overStdio(true);
  const cwd = scratch({ 'turnstream.json5': { mcpServers: { ref: { ...server, cwd: dir } } } });
  expect(await runCli(['run', 'hello'], { cwd })).toMatchObject({ code: 0 });
  await eventually(() => expect(pids().map(isRunning)).toEqual([false]));

  const chat = startCli(['chat'], { cwd });
  chat.child.stdin.write('Hello\n');
  await chat.printed(/You said/);
  expect(pids().map(isRunning)).toEqual([false, true]);
  chat.child.kill('SIGKILL');
  await eventually(() => expect(pids().map(isRunning)).toEqual([false, false]));
});
