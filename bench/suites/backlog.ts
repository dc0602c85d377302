import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { inScratch, OPERATOR_TOKEN, stored } from '../server.js';
import { table, type Bench, type Suite } from '../suite.js';
import { heldGateway, post } from './webhooks.js';

const SIZE = 10_000;

async function settled(port: number, runId: string): Promise<void> {
  const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` };
  for (;;) {
    const response = await fetch(`http://127.0.0.1:${port}/api/runs/${runId}`, { headers });
    assert.equal(response.status, 200);
    if ('settledAt' in ((await response.json()) as object)) return;
    await sleep(50);
  }
}

/** Milliseconds to accept the jobs, and then to drain them. A plugin claims each, so no transcript is in the figure. */
const fillAndDrain = (bench: Bench, count: number, sessionKey?: string): Promise<[number, number]> =>
  inScratch(async (home) => {
    const server = await heldGateway(bench, home);
    const { perSecond, ids } = await post(bench, home, { port: server.port, count, sessionKey });
    const accepted = stored<string>(home, 'SELECT run_id FROM jobs ORDER BY seq');
    const begun = Date.now();
    await server.ask('claim');
    await settled(server.port, accepted.at(-1) ?? '');
    await server.kill('SIGTERM');

    type Run = { runId: string; status: string; settledAt: number };
    const runs = stored<Run>(home, 'SELECT record FROM runs ORDER BY rowid');
    const claimed = runs.filter(({ status }) => status === 'claimed').map(({ runId }) => runId);
    if (sessionKey) assert.deepEqual(claimed, accepted, "A session's jobs must end in the order of their arrival");
    assert.deepEqual(claimed.sort(), ids.sort(), 'Every job must end, once');
    return [(count * 1000) / perSecond, (runs.at(-1)?.settledAt ?? NaN) - begun];
  });

export const backlog: Suite = async (bench) => {
  const rows = [];
  for (const [title, sessionKey] of [['a session each'], ['all in one session', 'hook:one']]) {
    const usual = await fillAndDrain(bench, bench.check ? 100 : SIZE, sessionKey);
    const tenfold = bench.check ? ([NaN, NaN] as const) : await fillAndDrain(bench, SIZE * 10, sessionKey);
    rows.push([`Accepting jobs, ${title}`, SIZE, usual[0], tenfold[0], tenfold[0] / usual[0]]);
    rows.push([`Draining jobs, ${title}`, SIZE, usual[1], tenfold[1], tenfold[1] / usual[1]]);
  }
  table('Inbox backlog', [['Job', 'Size', 'ms', 'ms at ten times the size', 'Ratio'], ...rows]);
};
