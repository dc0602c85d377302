import { appendFileSync, copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fileCounters } from '../../src/storage/sqlite/counters.js';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { oldRunsSuite, writeOldInbox } from '../support/old-runs-suite.js';
import { expectBackendOfVersion4, expectInboxOfVersion2, expectInboxOfVersion3 } from '../support/inbox-sample.js';
import { job } from '../support/inbox-suite.js';
import { runCli } from '../support/process.js';
import { header, hold, said, write } from '../support/store-suite.js';
import { query } from './postgres.js';
import { AWKWARD, backendOn, database, projectWith } from './support.js';

const NOTHING = 'Copied: transcripts 0, archives 0, jobs 0, runs 0, events 0, counts 0\n';
const headerOf = (key: string, sessionId: string) => ({ ...header(key), sessionId });

async function project() {
  const url = await database();
  const cwd = projectWith({ databaseUrl: url });
  const at = (name: string) => join(cwd, '.turnstream', name);
  return { url, at, files: jsonlStore(at('sessions')), copy: () => runCli(['copy-state'], { cwd }) };
}

async function reset(store: ReturnType<typeof jsonlStore>, key: string, sessionId: string) {
  const session = await hold(store, key);
  await session.archive();
  await session.append(headerOf(key, sessionId));
  await session.release();
}

it('copies all of a state folder, and nothing a second time, even after it has been used', async () => {
  const { url, at, files, copy } = await project();
  await write(files, AWKWARD, header(AWKWARD), said('archived'));
  await reset(files, AWKWARD, 's2');
  await write(files, AWKWARD, said(AWKWARD));
  await fileCounters(at('counters.db')).add(AWKWARD, 40);
  const old = await openSqlite(at('inbox.sqlite'));
  const done = job('a', 'done', { idempotencyKey: AWKWARD });
  const owed = Array.from({ length: 205 }, (_, n) => job(`${n % 41}`, `${AWKWARD}${n}`, { idempotencyKey: `k${n}` }));
  await old.inbox.add([done, ...owed]);
  const [first] = await old.inbox.claim(2);
  await old.inbox.settle(first!, { status: 'replied', content: AWKWARD });
  await old.systemEvents.add('a', AWKWARD);
  const record = await old.inbox.status(done.runId);
  expect(await copy()).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Another gateway is using/) });
  await old.close();

  const { store, inbox, counters, systemEvents } = await backendOn(url);
  await counters.add(AWKWARD, 2);
  expect(await copy()).toEqual({
    code: 0,
    stdout: 'Copied: transcripts 1, archives 1, jobs 205, runs 1, events 1, counts 1\n',
    stderr: '',
  });
  expect(await store.read(AWKWARD)).toEqual(await files.read(AWKWARD));
  expect(await query(url, 'SELECT FROM turnstream.archives JOIN turnstream.entries USING (transcript)')).toHaveLength(
    2,
  );
  expect(await inbox.status(done.runId)).toEqual(record);
  expect(await inbox.status(owed[0]!.runId)).toMatchObject({ status: 'queued', attempts: 1 });
  const repeats = [AWKWARD, 'k7'].map((idempotencyKey) => job('a', 'again', { idempotencyKey }));
  expect(await inbox.add(repeats)).toEqual([done.runId, owed[7]!.runId]);
  for (let round = 0; round < 5; round++) {
    const claims = await inbox.claim(100);
    expect(new Set(claims.map((claim) => claim.job))).toEqual(new Set(owed.slice(round * 41, (round + 1) * 41)));
    await Promise.all(claims.map((claim) => inbox.settle(claim, { status: 'replied' })));
  }
  const [event] = await systemEvents.waiting('a');
  expect(event!.text).toBe(AWKWARD);

  await systemEvents.remove('a', [event!.id]);
  await reset(store, AWKWARD, 's3');
  await query(url, 'DELETE FROM turnstream.runs WHERE seq > 1');
  expect(await copy()).toMatchObject({ code: 0, stdout: NOTHING });
  expect([await counters.get(AWKWARD), await inbox.claim(1), await systemEvents.waiting('a')]).toEqual([42, [], []]);
  expect(await store.read(AWKWARD)).toEqual([headerOf(AWKWARD, 's3')]);
});

it('keeps a gateway from running the jobs of a folder that was copied', async () => {
  const { at, copy } = await project();
  const old = await openSqlite(at('inbox.sqlite'));
  await old.inbox.add([job('a', 'once')]);
  await old.close();
  await copy();
  const cwd = projectWith({ stateDir: at('.') });
  for (const command of ['check', 'serve']) {
    const { code, stdout, stderr } = await runCli([command], { cwd });
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(`delete ${at('inbox.sqlite.copied')}`)]);
  }
  rmSync(at('inbox.sqlite.copied'));
  expect((await runCli(['check'], { cwd })).code).toBe(0);
});

async function copiedSample(name: string) {
  const { url, at, copy } = await project();
  mkdirSync(at('.'));
  copyFileSync(new URL(`../samples/${name}`, import.meta.url), at('inbox.sqlite'));
  expect(await copy()).toMatchObject({ code: 0, stdout: expect.stringContaining('jobs 2, runs 1') });
  return backendOn(url);
}

it('copies an inbox of version 1', async () => {
  const { inbox } = await copiedSample('inbox-v1.sqlite');
  expect(await inbox.status('run-1')).toMatchObject({ status: 'replied', content: 'Done.' });
  expect(await inbox.claim(10)).toMatchObject([{ job: { runId: 'run-2' } }]);
});

it('copies jobs that wait, and the messages of failed ones', async () => {
  await expectInboxOfVersion2((await copiedSample('inbox-v2.sqlite')).inbox);
});

it('copies what runs are linked to, and which callers were told', async () => {
  await expectInboxOfVersion3((await copiedSample('inbox-v3.sqlite')).inbox);
});

it('copies bookmarks', async () => {
  await expectBackendOfVersion4(await copiedSample('inbox-v4.sqlite'));
});

oldRunsSuite('A copy', async (version, runs) => {
  const { url, at, copy } = await project();
  mkdirSync(at('.'));
  writeOldInbox(at('inbox.sqlite'), version, runs);
  expect((await copy()).code).toBe(0);
  return backendOn(url);
});

it('adds what the folder has gained since the last copy', async () => {
  const { url, at, files, copy } = await project();
  const counts = fileCounters(at('counters.db'));
  for (const key of ['grown', 'reset']) await write(files, key, header(key), said('one'));
  await counts.add('n', 1);
  await copy();
  await write(files, 'grown', said('two'));
  await reset(files, 'reset', 's2');
  await counts.add('n', 2);
  expect((await copy()).code).toBe(0);
  const { store, counters } = await backendOn(url);
  for (const key of ['grown', 'reset']) expect(await store.read(key)).toEqual(await files.read(key));
  expect(await counters.get('n')).toBe(3);
});

it('names the transcripts that it cannot take, overwrites none and copies the rest', async () => {
  const { url, at, files, copy } = await project();
  const { store } = await backendOn(url);
  for (const key of ['taken', 'damaged', 'saved']) await write(files, key, header(key), said('file'));
  const fileOf = (key: string) => at(`sessions/${readdirSync(at('sessions')).find((name) => name.startsWith(key))}`);
  appendFileSync(fileOf('damaged'), 'not JSON\n');
  const lines = [header('saved'), said('file')].map((entry) => `${JSON.stringify(entry)}\r\n`);
  writeFileSync(fileOf('saved'), `\ufeff${lines.join('')}{"type":"mess`);
  await write(store, 'taken', headerOf('taken', 'theirs'));

  const { code, stdout, stderr } = await copy();
  expect([code, stdout]).toEqual([1, NOTHING.replace('0', '1')]);
  expect(stderr).toMatch(/^Not copied:\n.*damaged.*:3 is not valid JSON.*\n.*taken.*another transcript.*\n$/);
  expect(await store.read('taken')).toEqual([headerOf('taken', 'theirs')]);
  expect(await store.read('saved')).toEqual([header('saved'), said('file')]);
});

it('asks for a database, and for a folder that has state', async () => {
  const { copy } = await project();
  expect(await copy()).toMatchObject({ code: 1, stderr: expect.stringMatching(/holds no state to copy/) });
  expect(await runCli(['copy-state'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/Set databaseUrl/) });
});
