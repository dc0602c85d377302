import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { createAgent, textOf } from 'turnstream';
import { beforeAll, expect, inject, it } from 'vitest';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { hashOf } from '../../src/storage/jsonl/folder.js';
import { scriptedModel } from '../../src/testing/scripted-model.js';
import { scratch, startNode } from '../support/process.js';
import { hold, said, write } from '../support/store-suite.js';
import { locksIn } from './support.js';

const program = join(inject('built').dir, 'writer.js');
const writer = (job: string, dir: string) => startNode([program, job, dir]);

// Bundled once, since each writer would spend most of its life loading the sources through tsx.
beforeAll(async () => {
  const entryPoints = [fileURLToPath(new URL('writer.ts', import.meta.url))];
  await build({ entryPoints, outfile: program, bundle: true, format: 'esm', platform: 'node', target: 'es2022' });
});

it('never lets three processes hold one session together', async () => {
  const dir = scratch();
  const writers = [1, 2, 3].map(() => writer('count', dir));
  await Promise.all(writers.map(({ printed }) => printed(/ready/)));
  for (const { child } of writers) child.stdin.end();
  for (const { ended } of writers) expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(await jsonlStore(dir).read('a')).toEqual(Array.from({ length: 120 }, (_, n) => said(`${n}`)));
  expect(locksIn(dir)).toEqual([]);
});

it.each([
  ['a short path', 's'],
  ['a path too long for a socket', 's'.repeat(150)],
])('keeps a frozen holder’s claim, and takes over after kill -9 mid-turn, on %s', async (_, name) => {
  const dir = join(scratch(), name);
  const { child, printed } = writer('hang', dir);
  await printed(/in the tool/);
  expect(locksIn(dir).filter((file) => file.isSocket())).toHaveLength(1);
  const store = jsonlStore(dir);
  child.kill('SIGSTOP');
  await expect(hold(store, 'a', AbortSignal.timeout(200))).rejects.toMatchObject({ name: 'TimeoutError' });

  const model = scriptedModel(['Back']);
  const outcome = createAgent({ store, model }).send({ sessionKey: 'a', content: 'two' });
  child.kill('SIGKILL');
  expect((await outcome).content).toBe('Back');
  const { messages } = model.requests[0];
  expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'toolResult', 'assistant', 'user']);
  expect(textOf(messages[2])).toContain('interrupted');
  expect(locksIn(dir)).toEqual([]);
});

it('goes by the process id for a holder that could make no socket', async () => {
  const dir = scratch();
  const { child, ended } = startNode(['-e', 'process.stdin.resume()']);
  const lock = join(dir, '.locks', hashOf('a').slice(0, 2));
  mkdirSync(lock, { recursive: true });
  writeFileSync(join(lock, `${hashOf('a')}.1.1.pid${child.pid}-0.holds`), '');
  const store = jsonlStore(dir);
  await expect(hold(store, 'a', AbortSignal.timeout(50))).rejects.toMatchObject({ name: 'TimeoutError' });
  child.stdin.end();
  await ended;
  await write(store, 'a', said('x'));
  expect(await store.read('a')).toEqual([said('x')]);
});
