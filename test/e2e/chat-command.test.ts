import { spawnSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { describe, expect, it } from 'vitest';
import { openAiMock } from '../support/openai-mock.js';
import { built, runCli, scratch, startCli, startNode } from '../support/process.js';
import { ASKING, using, withPlugin } from '../cli/plugin.js';

const STALLING = [{ text: 'Once upon', ends: 'silence' }, 'Still here.'];
const stalling = async () => scratch({ 'turnstream.json5': using(await openAiMock(STALLING)) });

describe('turnstream chat, on pipes', () => {
  it('runs a turn per line, and takes none for a command', async () => {
    const { code, stdout } = await runCli(['chat'], { input: 'one\r\n\r\n/new\r\ntwo\r\n/exit\r\nthree\r\n' });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^.*said: one\n.*said: \/new\n.*said: two\n.*said: \/exit\n.*said: three\n$/);
  });

  it('streams, stops at SIGINT, says what is discarded, and goes on', async () => {
    const { child, printed, ended } = startCli(['chat'], { cwd: await stalling() });
    child.stdin.write('A story\n');
    await printed(/Once upon/);
    child.kill('SIGINT');
    await printed(/^aborted/m);
    child.stdin.end('Hello?\n');
    const stderr = expect.stringContaining('The text above is discarded');
    expect(await ended).toEqual({ code: 0, stdout: 'Once upon\nStill here.\n', stderr });
  });

  it('exits 1 if a turn failed', async () => {
    const cwd = scratch({ 'turnstream.json5': using(await openAiMock([{ status: 401 }, 'ok'])) });
    expect(await runCli(['chat'], { cwd, input: 'one\ntwo\n' })).toMatchObject({ code: 1, stdout: 'ok\n' });
  });

  it('takes no line for the answer to an approval', async () => {
    const { child, printed, ended } = startCli(['chat'], { cwd: scratch(withPlugin(ASKING)) });
    child.stdin.write('call wipe\n');
    await printed(/Approval needed/);
    child.stdin.end('y\n');
    expect((await ended).stdout).toMatch(/^The tool wipe failed: .*denied.*\n.*You said: y\n$/);
  });
});

const hasScript = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes('util-linux');

/** util-linux's `script` gives the command a real terminal. */
function atTerminal(args, cwd) {
  const env = { NODE: process.execPath, CLI: built('cli'), TERM: 'xterm', NO_COLOR: '1' };
  const script = JSON.stringify(['-qec', `exec "$NODE" "$CLI" ${args}`, '/dev/null']);
  const relay = `process.exitCode = child_process.spawnSync('script', ${script}, { stdio: 'inherit' }).status`;
  return startNode(['-e', relay], { cwd, env });
}

describe.runIf(hasScript)('at a terminal', () => {
  it('asks each approval in turn, with the exact arguments and nothing hidden', async () => {
    const toolCalls = ['a\x1b[2K\x9b\u202eb', 'c'].map((path) => ({ name: 'wipe', arguments: { path } }));
    const mock = await openAiMock([{ toolCalls }, 'Done.']);
    const { child, printed, ended, output } = atTerminal('chat', scratch(withPlugin(ASKING, using(mock))));
    await printed(/> /);
    child.stdin.write('Wipe both\r');
    await printed(/Allow\?/);
    expect(stripVTControlCharacters(output.stdout).replaceAll('\r', '')).toContain(
      'Approval needed (mine): Wipe it?\n  For good\n  wipe {\n    "path": "a\\u001b[2K\\u009b\\u202eb"\n  }\nAllow? [y]es, [a]lways, [n]o:',
    );
    child.stdin.write('y\r');
    await printed(/"c"[^]*Allow\?/);
    child.stdin.write('yeah, no\r');
    await printed(/Done\./);
    child.stdin.write('/exit\r');
    expect((await ended).code).toBe(0);
    const results = mock.requests[1].body.messages.slice(-2).map(({ content }) => content);
    expect(results).toEqual(['wiped', expect.stringContaining('denied')]);
  });

  it('runs commands, and /stop at once', async () => {
    const { child, printed, ended } = atTerminal('chat', await stalling());
    await printed(/> /);
    child.stdin.write('A story\r');
    await printed(/Once upon/);
    child.stdin.write('/stop\r');
    await printed(/Stopped\./);
    child.stdin.write('/new\r');
    await printed(/Started a new session/);
    child.stdin.write('/quit\r');
    expect((await ended).code).toBe(0);
  });

  it('Ctrl-C aborts the turn, and leaves when there is none', async () => {
    const mock = await openAiMock([{ ends: 'silence' }, 'Still \x1b[2Jhere.']);
    const { child, printed, ended } = atTerminal('chat', scratch({ 'turnstream.json5': using(mock) }));
    await printed(/> /);
    child.stdin.write('A story\r');
    await printed(/Waiting for local\/m/);
    await expect.poll(() => mock.requests, { timeout: 10_000 }).toHaveLength(1);
    child.stdin.write('\x03');
    await printed(/aborted[^]*> /);
    child.stdin.write('Hello?\r');
    await printed(/Still \\u001b\[2Jhere\.[^]*> /);
    child.stdin.write('\x03');
    expect((await ended).code).toBe(0);
  });

  it.each([
    ['y\r', 0, 'The tool wipe said: wiped'],
    ['\r', 0, 'denied'],
    ['\x03', 130, 'aborted'],
  ])('run asks for approval, and is answered %j', async (keys, code, text) => {
    const { child, printed, ended } = atTerminal('run call wipe', scratch(withPlugin(ASKING)));
    await printed(/Allow\?/);
    child.stdin.write(keys);
    expect(await ended).toMatchObject({ code, stdout: expect.stringContaining(text) });
  });
});
