import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../gateway/support.js';
import { job } from '../support/inbox-suite.js';
import { backendOn, database } from './support.js';

/** A way to the database that can fall silent, as a network does, with no connection closed. */
async function link(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port || 5432) };
  const sockets: Socket[] = [];
  let up = true;
  const server = createServer((near) => {
    const far = connect(target);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      from.on('data', (bytes) => up && to.write(bytes));
      from.on('close', () => up && to.destroy()).on('error', () => undefined);
      sockets.push(from);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url: url.href,
    cut: () => (up = false),
    mend() {
      up = true;
      for (const socket of sockets) socket.destroy();
    },
  };
}

it('gives up its job before another gets it when the network falls silent, and hears again afterwards', async () => {
  const url = await database();
  const way = await link(url);
  const [a, b] = [await backendOn(way.url), await backendOn(url)];
  await a.inbox.add([job('a', 'cut off'), job('b', 'renewed')]);
  const [claim] = await a.inbox.claim(1);
  const [kept] = await b.inbox.claim(1);
  way.cut();
  const refused = expect(a.inbox.add([job('c', 'refused')])).rejects.toThrow();
  const taken = await vi.waitUntil(async () => (await b.inbox.claim(10))[0], { timeout: 60_000 });
  expect(taken).toMatchObject({ job: claim!.job, attempt: 2 });
  expect([claim!.lost!.aborted, kept!.lost!.aborted]).toEqual([true, false]);

  way.mend();
  await refused;
  const heard: unknown[] = [];
  a.bus.notices$.subscribe((notice) => heard.push(notice));
  await eventually(() => {
    b.bus.publish({ type: 'run_start', runId: 'r' });
    expect(heard).toContainEqual({ type: 'run_start', runId: 'r' });
  });
  expect(await b.inbox.settle(kept!, { status: 'replied' })).toBe(true);
});
