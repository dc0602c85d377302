import { copyFileSync, existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { budget } from '../../src/plugins/index.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fileCounters } from '../../src/node/built-ins/file-counters.js';
import { memoryCounters } from '../../src/plugins/counters.js';
import { scratch } from '../support/process.js';
import { bash, rig } from './rig.js';

const usage = { input: 50, output: 10 };
const replies = Array(9).fill({ text: 'ok', usage });

test('a session is refused once its tokens are spent, after a reset too, and others go on', async () => {
  const { send, agent, model } = rig([budget({ perSession: 100 })], replies);
  await send();
  await send();
  await agent.reset('s');
  expect(await send()).toMatchObject({
    status: 'blocked',
    reason: 'The budget of 100 tokens per session is used up.',
    content: 'The token budget is used up.',
  });
  expect(model.requests).toHaveLength(2);
  expect((await send('Hello', 'other')).status).toBe('replied');
});

test('the day is shared by all sessions, and ends at midnight UTC', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2026-03-01T23:59:59Z') });
  onTestFinished(() => void vi.useRealTimers());
  const { send } = rig([budget({ perDay: 60 })], replies);
  await send('Hello', 'a');
  expect((await send('Hello', 'b')).status).toBe('blocked');
  vi.setSystemTime(new Date('2026-03-02T00:00:00Z'));
  expect((await send('Hello', 'b')).status).toBe('replied');
});

test('a charge that is slow to land still counts against the next turn', async () => {
  const { get, add } = memoryCounters();
  const counters = { get, add: (name, amount) => new Promise(setImmediate).then(() => add(name, amount)) };
  const { send } = rig([budget({ perSession: 60, counters })], replies);
  expect((await Promise.all([send(), send()])).map(({ status }) => status)).toEqual(['replied', 'blocked']);
});

test('a charge that never lands holds turns up only until its deadline', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const counters = { get: () => 0, add: () => new Promise<void>(() => undefined) };
  const { send } = rig([budget({ perSession: 1_000, counters })], replies);
  await send();
  await vi.advanceTimersByTimeAsync(15_001);
  const next = send();
  await vi.advanceTimersByTimeAsync(15_001);
  expect((await next).status).toBe('replied');
});

test('a tool loop is refused its tools, and may still answer', async () => {
  const script = [{ ...bash('a'), usage }, { ...bash('b', 'c'), usage }, 'That is all I have.'];
  const { send, ran, agent } = rig([budget({ perSession: 100, abort: (key) => agent.abort(key) })], script);
  expect([(await send()).content, ran]).toEqual(['That is all I have.', ['a']]);
});

test('a model that ignores the refusal is stopped', async () => {
  const script = Array(50).fill({ ...bash('a'), usage });
  const { send, ran, agent, model } = rig([budget({ perSession: 100, abort: (key) => agent.abort(key) })], script);
  expect([(await send()).status, ran.length, model.requests.length]).toEqual(['aborted', 1, 3]);
});

test('a subagent spends its parent’s budget', async () => {
  const script = [{ toolCalls: [{ name: 'sessions_spawn', arguments: { task: 'x' } }] }, { text: 'y', usage }, 'z'];
  const { send } = rig([budget({ perSession: 60 })], script, { subagents: true });
  await send();
  expect((await send()).status).toBe('blocked');
});

test('a model that reports no usage is charged an estimate', async () => {
  const counters = memoryCounters();
  const { send } = rig([budget({ perSession: 100, counters })], ['y'.repeat(200)]);
  await send('x'.repeat(200));
  expect([counters.get('budget:session:s'), (await send()).status]).toEqual([108, 'blocked']);
});

test('counts that cannot be read block the turn', async () => {
  const counters = { get: () => Promise.reject(new Error('down')), add() {} };
  expect((await rig([budget({ perDay: 1, counters })], replies).send()).status).toBe('blocked');
});

test('a budget with no limit is refused', () => expect(() => budget({})).toThrow('give perSession, perDay or both'));

test('counts in a file are shared, under any name, and reading makes no file', async () => {
  const file = join(scratch(), 'state/counters.db');
  const [a, b] = [fileCounters(file), fileCounters(file)];
  expect([await a.get('x'), existsSync(file)]).toEqual([0, false]);
  await Promise.all([a.add("x'\0a", 2), b.add("x'\0a", 3), b.add("x'\0b", 7)]);
  expect(await a.get("x'\0a")).toBe(5);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('the sample of version 1 opens, and a later version is refused untouched', async () => {
  const file = join(scratch(), 'counters.db');
  copyFileSync(new URL('../samples/counters-v1.db', import.meta.url), file);
  expect(await fileCounters(file).get('budget:session:ada')).toBe(60);
  new Sqlite(file).exec('PRAGMA user_version = 2');
  const before = readFileSync(file);
  await expect(fileCounters(file).add('x', 1)).rejects.toThrow(/counters\.db: it has format version 2/);
  expect(readFileSync(file).equals(before)).toBe(true);
});
