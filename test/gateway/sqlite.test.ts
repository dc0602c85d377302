import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { oldRunsSuite, writeOldInbox } from '../support/old-runs-suite.js';
import { expectBackendOfVersion4, expectInboxOfVersion2, expectInboxOfVersion3 } from '../support/inbox-sample.js';
import { inboxSuite, job } from '../support/inbox-suite.js';
import { scratch } from '../support/process.js';
import { eventually, tempBackend } from './support.js';

const newFile = () => join(scratch(), 'inbox.sqlite');

inboxSuite('SQLite', () => {
  const file = newFile();
  return (options) => openSqlite(file, options);
});

it('commits the requests that arrive together once', async () => {
  const { inbox } = await tempBackend();
  const exec = vi.spyOn(Libsql.prototype, 'exec');
  onTestFinished(() => exec.mockRestore());
  await Promise.all(Array.from({ length: 100 }, (_, at) => inbox.add([job(`s${at}`, 'hello')])));
  expect(exec.mock.calls.filter(([sql]) => sql === 'COMMIT')).toHaveLength(1);
  expect(await inbox.claim(1000)).toHaveLength(100);
});

it('reads the jobs only through an index, so that a backlog slows nothing', async () => {
  const file = newFile();
  const prepare = vi.spyOn(Libsql.prototype, 'prepare');
  await (await openSqlite(file)).close();
  const statements = prepare.mock.calls.map(([sql]) => sql).filter((sql) => /\b(jobs|runs)\b.*\?/s.test(sql));
  prepare.mockRestore();
  const db = new Libsql(file);
  const steps = statements.flatMap((sql) => db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all([]) as { detail: string }[]);
  db.close();
  expect(steps.length).toBeGreaterThan(20);
  expect(steps.map(({ detail }) => detail).filter((detail) => /SCAN (jobs|runs)|TEMP/.test(detail))).toEqual([]);
});

it('undoes the whole of a commit that fails, and works again afterwards', async () => {
  const { inbox } = await tempBackend({ maxJobs: 3 });
  const first = job('a', '1');
  await inbox.add([first]);
  const [claim] = await inbox.claim(1);
  const sameId = job('c', 'twice');
  const together = [
    inbox.settle(claim!, { status: 'replied' }),
    inbox.add([job('b', 'undone')]),
    inbox.add([sameId, job('d', 'twice', { runId: sameId.runId })]),
  ];
  expect((await Promise.allSettled(together)).map(({ status }) => status)).toEqual(Array(3).fill('rejected'));
  expect(await inbox.status(first.runId)).toMatchObject({ status: 'running' });
  await inbox.add([job('b', '2'), job('c', '3')]);
  await expect(inbox.add([job('d', '4')])).rejects.toThrow(/holds 3 of 3/);
  expect(await inbox.settle(claim!, { status: 'replied' })).toBe(true);
  expect(await inbox.claim(10)).toHaveLength(2);
});

it('counts an attempt for a job that was running when the inbox was left', async () => {
  const file = newFile();
  const first = await openSqlite(file);
  await first.inbox.add([job('a', '1'), job('a', '2')]);
  await first.inbox.claim(1);
  await first.close();
  const second = await openSqlite(file);
  expect(await second.inbox.claim(10)).toMatchObject([{ attempt: 2, job: { message: { content: '1' } } }]);
  await second.close();
});

it('leaves no trace of a settled message in its files, which only their owner may read', async () => {
  const dir = scratch();
  const backend = await openSqlite(join(dir, 'inbox.sqlite'));
  onTestFinished(() => backend.close());
  const holding = () => readdirSync(dir).filter((name) => readFileSync(join(dir, name)).includes('PLUM'));
  await backend.inbox.add([job('a', 'PLUM'), job('b', 'a long PLUM '.repeat(5000))]);
  expect(holding()).toEqual(['inbox.sqlite-wal']);
  for (const name of ['inbox.sqlite', 'inbox.sqlite-wal']) expect(statSync(join(dir, name)).mode & 0o777).toBe(0o600);
  for (const claim of await backend.inbox.claim(2)) {
    await backend.inbox.settle(claim, { status: 'replied' });
    // A read that stayed open would keep the log from being emptied.
    await backend.inbox.status(claim.job.runId);
  }
  await eventually(() => expect(holding()).toEqual([]));
});

it('refuses a second gateway on one file', async () => {
  const file = newFile();
  const first = await openSqlite(file);
  await expect(openSqlite(file)).rejects.toThrow(/Another gateway is using .*databaseUrl/);
  await first.close();
});

it('waits for a process that has given the inbox up, and still has its file locked', async () => {
  const file = newFile();
  const leave = `const db = new (require('libsql'))(process.argv[1]);
    db.exec('BEGIN EXCLUSIVE');
    console.log('locked');
    setTimeout(() => db.exec('COMMIT'), 500);`;
  await once(spawn(process.execPath, ['-e', leave, file], { env: {} }).stdout, 'data');
  const backend = await openSqlite(file);
  expect(await backend.inbox.gates()).toEqual([]);
  await backend.close();
});

it('refuses a newer version, and a file that is no database, and changes neither', async () => {
  const [newer, text] = [newFile(), newFile()];
  const db = new Libsql(newer);
  db.exec('PRAGMA user_version = 5');
  db.close();
  writeFileSync(text, 'These are my notes. '.repeat(100));
  const before = [newer, text].map((file) => readFileSync(file));
  await expect(openSqlite(newer)).rejects.toThrow(/has version 5, and this turnstream reads up to 4/);
  await expect(openSqlite(text)).rejects.toThrow(/cannot be opened: file is not a database/);
  expect([newer, text].map((file) => readFileSync(file))).toEqual(before);
});

it('opens the sample of version 1', async () => {
  const file = newFile();
  copyFileSync(new URL('../samples/inbox-v1.sqlite', import.meta.url), file);
  const { inbox, systemEvents, close } = await openSqlite(file);
  onTestFinished(close);
  expect(await inbox.status('run-1')).toMatchObject({ status: 'replied', content: 'Done.' });
  expect(await inbox.add([job('hook:a', 'again', { idempotencyKey: 'delivery-1' })])).toEqual(['run-1']);
  expect(await inbox.claim(10)).toMatchObject([
    { attempt: 2, job: { runId: 'run-2', message: { sessionKey: 'hook:a', content: 'Was running' } } },
  ]);
  expect(await inbox.status('run-3')).toMatchObject({ status: 'queued' });
  expect(await systemEvents.waiting('agent:main:main')).toEqual([{ id: '1', text: 'The build is green' }]);
});

it('opens the sample of version 2', async () => {
  const file = newFile();
  copyFileSync(new URL('../samples/inbox-v2.sqlite', import.meta.url), file);
  const { inbox, close } = await openSqlite(file);
  onTestFinished(close);
  await expectInboxOfVersion2(inbox);
});

it('opens the sample of version 3', async () => {
  const file = newFile();
  copyFileSync(new URL('../samples/inbox-v3.sqlite', import.meta.url), file);
  const { inbox, close } = await openSqlite(file);
  onTestFinished(close);
  await expectInboxOfVersion3(inbox);
});

it('opens the sample of version 4', async () => {
  const file = newFile();
  copyFileSync(new URL('../samples/inbox-v4.sqlite', import.meta.url), file);
  const backend = await openSqlite(file);
  onTestFinished(backend.close);
  await expectBackendOfVersion4(backend);
});

oldRunsSuite('SQLite', async (version, runs) => {
  const file = newFile();
  writeOldInbox(file, version, runs);
  const backend = await openSqlite(file);
  onTestFinished(backend.close);
  return backend;
});
