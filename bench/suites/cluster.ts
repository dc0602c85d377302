import assert from 'node:assert/strict';
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, Job } from '../../src/gateway/queue/backend.js';
import { openPostgres } from '../../src/storage/postgres/index.js';
import { newDatabase, someServer } from '../../test/cluster/postgres.js';
import { table, type Bench, type Suite } from '../suite.js';

const SESSIONS = 200;

interface Cluster {
  readonly backend: Backend;
  /** Starts a real `serve`, with these keys in its config. */
  readonly start: (config?: object) => Promise<ChildProcess>;
}

async function withCluster<Value>(
  bench: Bench,
  serverUrl: string,
  use: (cluster: Cluster) => Promise<Value>,
): Promise<Value> {
  const database = await newDatabase(serverUrl);
  const backend = await openPostgres(database.url);
  const cwd = mkdtempSync(join(tmpdir(), 'turnstream-bench-'));
  const children: ChildProcess[] = [];
  async function start(config?: object): Promise<ChildProcess> {
    const whole = { databaseUrl: database.url, gateway: { port: 0, token: 'dummy' }, ...config };
    writeFileSync(join(cwd, 'turnstream.json5'), JSON.stringify(whole));
    const argv = [join(bench.dir, 'dist/cli.js'), 'serve'];
    const child = spawn(process.execPath, argv, { cwd, env: {}, stdio: ['ignore', 'pipe', 'inherit'] });
    children.push(child);
    await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]);
    assert.equal(child.exitCode, null, 'The gateway did not start');
    return child;
  }
  try {
    return await use({ backend, start });
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await backend.close();
    await database.close();
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Queues `turns` for each session in one commit, and gives the turns per second until the last has settled. */
async function drain({ inbox, store }: Backend, name: string, turns: number): Promise<number> {
  const jobs = Array.from({ length: SESSIONS * turns }, (_, at): Job => {
    return { runId: `${name}-${at}`, message: { sessionKey: `${name}-${at % SESSIONS}`, content: `Message ${at}` } };
  });
  await inbox.add(jobs);
  const began = performance.now();
  const last = jobs.slice(-SESSIONS);
  for (const { runId } of last.toReversed()) while (!(await inbox.status(runId))?.settledAt) await sleep(20);
  const seconds = (performance.now() - began) / 1000;

  for (const { runId } of jobs) {
    const { status, attempts } = (await inbox.status(runId)) ?? {};
    assert.deepEqual([status, attempts], ['replied', 1]);
  }
  for (const { message } of last) {
    const entries = (await store?.read(message.sessionKey)) ?? [];
    assert.deepEqual(
      entries.flatMap((entry) => (entry.type === 'message' ? `${entry.runId} ${entry.message.role}` : [])),
      jobs
        .filter((job) => job.message.sessionKey === message.sessionKey)
        .flatMap(({ runId }) => [`${runId} user`, `${runId} assistant`]),
    );
  }
  return jobs.length / seconds;
}

/** Seconds from a `kill -9` until another gateway asks the model for the same turn. */
async function takeover({ backend, start }: Cluster): Promise<number> {
  const model = createServer().listen(0, '127.0.0.1');
  try {
    await once(model, 'listening');
    const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
    const config = { model: 'silent/m', providers: { silent: { api: 'openai-compatible', baseUrl, apiKey: 'dummy' } } };
    const victim = await start(config);
    await Promise.all([
      once(model, 'request'),
      backend.inbox.add([{ runId: 'r', message: { sessionKey: 'a', content: 'Hello' } }]),
    ]);
    await start(config);
    victim.kill('SIGKILL');
    const killed = performance.now();
    await once(model, 'request');
    const seconds = (performance.now() - killed) / 1000;
    assert.equal((await backend.inbox.status('r'))?.attempts, 2);
    return seconds;
  } finally {
    model.close();
  }
}

export const cluster: Suite = async (bench) => {
  const server = await someServer();
  try {
    const rows = [];
    for (const gateways of [1, 2]) {
      const rate = await withCluster(bench, server.url, async ({ backend, start }) => {
        for (let started = 0; started < gateways; started++) await start();
        if (!bench.check) await drain(backend, 'warm', 10);
        return drain(backend, 'timed', bench.check ? 1 : 25);
      });
      rows.push([gateways, rate]);
    }
    const title = `Draining ${SESSIONS} sessions on one PostgreSQL, with the demo model`;
    table(title, [['Gateways', 'Turns per second'], ...rows]);
    if (bench.check) return;
    table('Takeover after kill -9', [['Seconds'], [await withCluster(bench, server.url, takeover)]]);
  } finally {
    await server.close();
  }
};
