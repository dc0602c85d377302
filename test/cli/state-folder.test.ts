import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fileCounters, jsonlFile, jsonlStore, openSqlite } from '../../src/node.js';
import { runCli, scratch, startCli } from '../support/process.js';

function staged(cwd: string) {
  const env = { PATH: process.env.PATH, HOME: scratch(), GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args: string[]) => execFileSync('git', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  git('init');
  git('add', '-A');
  return git('ls-files').split('\n').filter(Boolean);
}

it('serve leaves git nothing of the state folder to stage', async () => {
  const cwd = scratch({ 'turnstream.json5': { gateway: { port: 0 } } });
  await startCli(['serve'], { cwd }).printed(/Listening/);
  expect(staged(cwd)).toEqual(['turnstream.json5']);
});

it('run hides a state folder that an earlier release made', async () => {
  const cwd = scratch({ '.turnstream/gateway-token': 'dummy' });
  await runCli(['run', 'hi'], { cwd });
  expect(staged(cwd)).toEqual([]);
});

it('a state folder that holds the project does not hide it', async () => {
  const cwd = scratch({ 'turnstream.json5': { stateDir: '.' } });
  await runCli(['run', 'hi'], { cwd });
  expect(staged(cwd)).toEqual(['turnstream.json5']);
});

it.each<[string, (dir: string) => unknown]>([
  ['openSqlite', async (dir) => (await openSqlite(join(dir, 'inbox.sqlite'))).close()],
  ['fileCounters', (dir) => fileCounters(join(dir, 'counters.db')).add('ada', 1)],
  ['jsonlFile', (dir) => jsonlFile(join(dir, 'recordings', 'today.jsonl'))({ version: 1 })],
  [
    'jsonlStore',
    async (dir) => {
      const session = await jsonlStore(dir).open('ada', { runId: '1', signal: new AbortController().signal });
      await session.append({ type: 'session', version: 2, sessionId: '1', sessionKey: 'ada', timestamp: 0 });
      await session.release();
    },
  ],
])('a folder that %s makes ignores itself', async (_, write) => {
  const cwd = scratch({ 'app.js': '' });
  await write(join(cwd, 'state'));
  expect(staged(cwd)).toEqual(['app.js']);
});
