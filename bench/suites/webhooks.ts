import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inScratch, serve, startServer, stored, WEBHOOK_TOKEN, type Server } from '../server.js';
import { measure, table, type Bench, type Suite } from '../suite.js';
import { median } from '../timing.js';
import type { Load } from '../work/load.js';

/** A gateway that accepts webhooks, and starts no turn until it is asked to `run` or to `claim` them. */
export const heldGateway = ({ dir }: Bench, home: string): Promise<Server> =>
  serve(dir, home, { plugin: join(dir, 'work/webhooks-plugin.js'), config: { gateway: { maxJobs: 1_000_000 } } });

/** Gives the posts per second, and the run id of each. */
export async function post(
  bench: Bench,
  home: string,
  load: Omit<Load, 'token' | 'idsFile'>,
): Promise<{ perSecond: number; ids: string[] }> {
  const idsFile = join(home, 'ids.json');
  const perSecond = await measure(bench, 'load', JSON.stringify({ ...load, token: WEBHOOK_TOKEN, idsFile }));
  return { perSecond, ids: JSON.parse(readFileSync(idsFile, 'utf8')) as string[] };
}

interface Contender {
  readonly title: string;
  readonly turns: 'none' | 'held' | 'run';
  readonly warmMs: number;
}

/** The gateway stores a burst ahead of its turns for five seconds, so the last row is measured after them. */
const CONTENDERS: readonly Contender[] = [
  { title: 'Bare node:http, a commit per request', turns: 'none', warmMs: 1500 },
  { title: 'turnstream serve, turns held back', turns: 'held', warmMs: 1500 },
  { title: 'turnstream serve, turns running: a burst', turns: 'run', warmMs: 1500 },
  { title: 'turnstream serve, turns running: a flood that lasts', turns: 'run', warmMs: 6000 },
];

const round = (bench: Bench, { turns, warmMs }: Contender): Promise<number> =>
  inScratch(async (home) => {
    const bare = turns === 'none';
    const server = await (bare ? startServer(home, join(bench.dir, 'work/bare.js'), []) : heldGateway(bench, home));
    if (turns === 'run') await server.ask('run');
    const size = bench.check ? { count: 200 } : { warmMs, ms: 3000 };
    const { perSecond, ids } = await post(bench, home, { port: server.port, ...size });
    await server.kill();
    const rows = stored<string>(home, `SELECT run_id FROM jobs ${bare ? '' : 'UNION ALL SELECT run_id FROM runs'}`);
    assert.deepEqual(rows.sort(), ids.sort(), 'After kill -9, the rows must be the posts that got a 200');
    return perSecond;
  });

export const webhooks: Suite = async (bench) => {
  const results = CONTENDERS.filter(({ turns }) => !bench.check || turns !== 'none').map((contender) => ({
    ...contender,
    rates: [] as number[],
  }));
  // In turns, so that a slow moment of the machine falls on all.
  for (let left = bench.check ? 1 : 5; left > 0; left--) {
    for (const result of results) result.rates.push(await round(bench, result));
  }
  const bare = median(results.find(({ turns }) => turns === 'none')?.rates ?? []);
  table('Webhooks accepted durably, over 64 connections. Turns use the demo model and JSONL transcripts', [
    ['Server', 'Per second', 'Over the bare server'],
    ...results.map(({ title, rates }) => [title, median(rates), median(rates) / bare]),
  ]);
};
