import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, escapeLiteral } from 'pg';
import { textOf } from 'turnstream';
import { expect, it } from 'vitest';
import { checkServe } from '../../src/app/check.js';
import { openPostgres } from '../../src/storage/postgres/index.js';
import { eventually, startGateway } from '../gateway/support.js';
import { sampleOf } from '../storage/support.js';
import { job } from '../support/inbox-suite.js';
import { oldRunsSuite } from '../support/old-runs-suite.js';
import { idOf } from '../../src/storage/postgres/database.js';
import { expectBackendOfVersion4, expectInboxOfVersion2, expectInboxOfVersion3 } from '../support/inbox-sample.js';
import { built, runCli, scratch, startCli, startNode } from '../support/process.js';
import { query } from './postgres.js';
import { backendOn, database, projectWith, serve } from './support.js';

it('makes its tables once when six gateways start together', async () => {
  const url = await database();
  const backends = await Promise.all(Array.from({ length: 6 }, () => backendOn(url)));
  await Promise.all(backends.map(({ inbox }, at) => inbox.add([job(`${at}`, 'hi')])));
  expect(await backends[0]!.inbox.claim(10)).toHaveLength(6);
  expect(await query(url, 'SELECT version FROM turnstream.version')).toEqual([{ version: 4 }]);
});

it('refuses a newer version, and changes nothing', async () => {
  const url = await database();
  await query(url, 'CREATE SCHEMA turnstream; CREATE TABLE turnstream.version AS SELECT 99 AS version');
  await expect(openPostgres(url)).rejects.toThrow(/version 99, and this release reads up to 4\. Upgrade/);
  expect(await query(url, "SELECT tablename FROM pg_tables WHERE schemaname LIKE 'turnstream%'")).toEqual([
    { tablename: 'version' },
  ]);
  expect(await query(url, 'SELECT version FROM turnstream.version')).toEqual([{ version: 99 }]);
});

it('is checked without being changed', async () => {
  const url = await database();
  const check = async () =>
    (await checkServe(join(scratch({ c: { databaseUrl: url, gateway: { port: 0 } } }), 'c'))).problems;
  expect(await check()).toEqual([]);
  expect(await query(url, "SELECT FROM pg_namespace WHERE nspname LIKE 'turnstream%'")).toEqual([]);
  await query(url, 'CREATE SCHEMA turnstream; CREATE TABLE turnstream.version AS SELECT 99 AS version');
  expect(await check()).toEqual([expect.stringContaining('version 99')]);
});

it('refuses a database that cannot hold all text', async () => {
  await expect(openPostgres(await database("ENCODING 'LATIN1' LOCALE 'C'"))).rejects.toThrow(/LATIN1.*UTF8/);
});

async function restored(sample: string) {
  const url = await database();
  await query(url, sampleOf(sample));
  return url;
}

/** Stops a gateway at the last table that its migration alters, and kills it there. */
async function killInMigration(url: string) {
  const blocker = new Client(url);
  await blocker.connect();
  await blocker.query('BEGIN; LOCK turnstream.entries');
  const { child, ended } = startCli(['serve'], { cwd: projectWith({ databaseUrl: url }) });
  const waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'turnstream.entries'::regclass";
  await eventually(async () => expect(await query(url, waiting)).toHaveLength(1));
  child.kill('SIGKILL');
  await ended;
  await blocker.end();
  expect(await query(url, 'SELECT version FROM turnstream.version')).toEqual([{ version: 1 }]);
}

it.each([
  ['', () => undefined],
  [', after a gateway was killed in upgrading it', killInMigration],
])('opens a dump of version 1, and runs the job that it owes%s', async (_title, before) => {
  const url = await restored('postgres-v1.sql');
  await before(url);
  const backend = await backendOn(url);
  expect(await backend.counters.get('tokens')).toBe(42);
  expect(await backend.systemEvents.waiting('bob')).toMatchObject([{ text: 'The door is open' }]);
  expect(await backend.inbox.add([job('ada', 'One', { idempotencyKey: 'first' })])).toEqual(['done']);
  expect(await backend.inbox.status('done')).toMatchObject({ status: 'replied', content: 'A NUL \0 and \ud800' });
  const { settled, agent } = await startGateway({ backend, script: ['Again'], agent: { store: backend.store } });
  expect(await settled('owed')).toMatchObject({ status: 'replied', content: 'Again' });
  expect((await agent.history('ada')).map(textOf)).toEqual(['One', 'A NUL \0 and \ud800', 'Two', 'Again']);
});

it('opens a dump of version 2', async () => {
  const backend = await backendOn(await restored('postgres-v2.sql'));
  await expectInboxOfVersion2(backend.inbox);
  expect((await backend.store.list!({ limit: 10, parent: 'shop' })).sessions).toMatchObject([{ sessionKey: 'ada' }]);
  expect(await backend.store.read('ada')).toEqual(
    sampleOf('transcript-v2.jsonl')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  );
  expect(await backend.store.deferred!()).toEqual(JSON.parse(sampleOf('deferred-v1.json')));
});

it('opens a dump of version 3', async () => {
  await expectInboxOfVersion3((await backendOn(await restored('postgres-v3.sql'))).inbox);
});

it('opens a dump of version 4', async () => {
  const backend = await backendOn(await restored('postgres-v4.sql'));
  await expectBackendOfVersion4(backend);
  const others = Array.from({ length: 6000 }, (_, at) => `user ${at}`);
  expect(await backend.forgottenAt([...others, 'eve'])).toEqual(new Map([['eve', Date.UTC(2026, 11, 31, 19, 5)]]));
});

oldRunsSuite('PostgreSQL', async (version, runs) => {
  const url = await restored(`postgres-v${version}.sql`);
  const json = (value: unknown) => escapeLiteral(JSON.stringify(value));
  for (const { job, ending, ranIn } of runs) {
    const { sessionKey } = job.message;
    const [{ seq }] = (await query(
      url,
      `INSERT INTO turnstream.runs (run_id, session_key, accepted_at, ending, settled_at)
      VALUES (${json(job.runId)}, ${json(sessionKey)}, now(), ${ending ? `${json(ending)}, now()` : 'NULL, NULL'})
      RETURNING seq`,
    )) as [{ seq: string }];
    const queued = `INSERT INTO turnstream_queue.job (id, name, data, singleton_key, policy) VALUES (
      '${seq.padStart(32, '0')}', 'turns', ${json({ seq, job: JSON.stringify(job) })}, '${idOf(sessionKey)}', 'key_strict_fifo')`;
    if (!ending) await query(url, queued);
    if (ending?.status === 'failed') await query(url, `UPDATE turnstream.runs SET failed = true WHERE seq = ${seq}`);
    if (ranIn)
      await query(url, `INSERT INTO turnstream.sessions VALUES ('${idOf(ranIn)}', ${json(ranIn)}, gen_random_uuid())`);
  }
  return backendOn(url);
});

it('says why it cannot connect, without the password', async () => {
  const url = new URL(await database());
  url.pathname = 'no_such_database';
  const { code, stderr } = await runCli(['serve'], { cwd: projectWith({ databaseUrl: url.href }) });
  expect([code, stderr]).toEqual([
    1,
    'The database (databaseUrl) cannot be opened: database "no_such_database" does not exist\n',
  ]);
});

it('warns that a generated token opens this gateway alone', async () => {
  const { printed } = await serve(projectWith({ databaseUrl: await database(), gateway: { port: 0 } }));
  await expect(printed(/Give them all one gateway\.token/)).resolves.toBeDefined();
});

it('gives the install command when the packages are missing', async () => {
  const modules = fileURLToPath(new URL('../../node_modules', import.meta.url));
  const dir = scratch({ 'package.json': { type: 'module' } });
  cpSync(dirname(built('cli')), join(dir, 'dist'), { recursive: true });
  mkdirSync(join(dir, 'node_modules'));
  for (const name of readdirSync(modules)) {
    if (name !== 'pg' && name !== 'pg-boss') symlinkSync(join(modules, name), join(dir, 'node_modules', name));
  }
  const cwd = projectWith({ databaseUrl: await database() });
  expect(await startNode([join(dir, 'dist/cli.js'), 'serve'], { cwd }).ended).toMatchObject({
    code: 1,
    stderr: 'PostgreSQL needs two more packages. Install them with: npm install pg@8 pg-boss@12\n',
  });
});
