import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inScratch, serve, type Server } from '../server.js';
import { figure, table } from '../suite.js';
import { audit } from './audit.js';
import { answerTo, hangUp, open } from './client.js';
import { readEvidence } from './evidence.js';
import { growthOf, leaksIn, type Sample } from './flatness.js';
import { passLimits, SMALL_HEAP } from './limits.js';
import { startOutside, type Outside } from './outside.js';
import type { Vitals } from './plugin.js';
import { Senders, type Accepted } from './senders.js';

const PATIENCE_MS = 60_000;

const between = (least: number, value: number, most: number): number =>
  Math.max(least, Math.min(Math.floor(value), most));

function start(dir: string, home: string, { url }: Outside, turns: number): Promise<Server> {
  return serve(dir, home, {
    plugin: fileURLToPath(new URL('plugin.ts', import.meta.url)),
    execArgv: [SMALL_HEAP, '--expose-gc'],
    config: {
      providers: { mock: { api: 'openai-compatible', baseUrl: url, apiKey: 'dummy', maxRetries: 1 } },
      channels: { replies: { url: `${url}/replies` } },
      limits: { modelSilenceMs: 2000 },
      hooks: { presets: ['gmail'] },
      // Few enough that the senders, who are faster than the turns, keep meeting a full inbox.
      gateway: { maxJobs: between(20, turns / 10, 1000) },
    },
  });
}

/** Waits for each session's last job. It gives up on one that is stuck, which the audit then finds to be lost. */
async function drain(port: number, jobs: readonly Accepted[]): Promise<void> {
  const end = Date.now() + PATIENCE_MS;
  for (const runId of new Map(jobs.map((job) => [job.sessionKey, job.runId])).values()) {
    const unsettled = async (): Promise<boolean> =>
      /"status":"(queued|running)"/.test((await answerTo(open(port, `/api/runs/${runId}`, 'GET').end())).text);
    while (Date.now() < end && (await unsettled())) await sleep(100);
  }
}

/**
 * Two fifths of the turns run between kills. The rest run in one process, since a kill would hide a leak, and that
 * process is weighed as it goes. Prints the report, and gives what was wrong.
 */
async function run(dir: string, turns: number, home: string, outside: Outside): Promise<string[]> {
  const begun = performance.now();
  const seconds = (): number => (performance.now() - begun) / 1000;
  let server = await start(dir, home, outside, turns);
  const senders = new Senders(() => server.port);
  const { accepted, retries } = senders;

  const stormy = Math.floor(turns * 0.4);
  const kills = between(2, turns / 2000, 20);
  const killer = async (): Promise<void> => {
    for (let kill = 1; kill <= kills; kill++) {
      // By replies, so that each falls among running turns. Some nine jobs in ten end with one.
      const due = (stormy * 0.8 * kill) / kills;
      for (const end = Date.now() + PATIENCE_MS; outside.replies.length < due && Date.now() < end;) await sleep(5);
      // Throws if the gateway has died by itself.
      await server.ask('vitals');
      await server.kill();
      server = await start(dir, home, outside, turns);
    }
  };
  await Promise.all([senders.sendUpTo(stormy), killer()]);
  await drain(server.port, accepted);
  console.log(`\n${accepted.length} turns and ${kills} times kill -9, in ${figure(seconds())} s`);

  const stages = between(1, turns / 1000, 12);
  const samples: Sample[] = [];
  const rows: (string | number)[][] = [];
  for (let stage = 1; stage <= stages; stage++) {
    const from = accepted.length;
    await senders.sendUpTo(stormy + Math.ceil(((turns - stormy) * stage) / stages));
    const busy = await server.ask<Vitals>('vitals');
    await drain(server.port, accepted.slice(from));
    const rest = await server.ask<Vitals>('vitals');
    samples.push({ ...rest, turns: accepted.length - stormy });
    rows.push([String(accepted.length), seconds(), busy.heapMb, rest.heapMb, rest.rssMb, busy.files, rest.files]);
  }
  table('The last process, with a heap of 256 MB at most', [
    ['Turns', 's', 'Heap MB, busy', 'Heap MB, at rest', 'Resident MB', 'Open files, busy', 'Open files, at rest'],
    ...rows,
  ]);
  const growth = growthOf(samples);
  console.log(
    growth
      ? `\nGrowth once warm: heap ${growth.heapMb.toFixed(2)} MB, resident ${growth.rssMb.toFixed(1)} MB, ${growth.files} files`
      : '\nToo few turns to judge growth',
  );

  const refusals = await passLimits(dir, server.port);
  table('Input past a limit, with a heap of 256 MB at most', [
    ['Input', 'Refusal', 'ms, with making and sending it'],
    ...refusals.map(({ input, answer, refused, ms }) => [input, refused ? answer : 'NONE', ms]),
  ]);
  await server.kill('SIGTERM');

  const evidence = { ...readEvidence(home), accepted, replies: outside.replies };
  const { counts, faults } = audit(evidence);
  const tally = {
    ...counts,
    'Sent again after a 429 from the full inbox': retries.full,
    'Sent again as the gateway was down': retries.down,
    ...Object.fromEntries(Object.entries(faults).map(([name, runIds]) => [name, runIds.length])),
  };
  table('Jobs', [['What', 'Count'], ...Object.entries(tally).map(([name, count]) => [name, String(count)])]);

  const describe = (id: string): string =>
    JSON.stringify({
      runId: id,
      ...accepted.find(({ runId }) => runId === id),
      ...evidence.runs.find(({ runId }) => runId === id),
    });
  return [
    ...Object.entries(faults).flatMap(([name, runIds]) => runIds.slice(0, 5).map((id) => `${name}: ${describe(id)}`)),
    ...(growth ? leaksIn(growth) : []),
    ...refusals.filter(({ refused }) => !refused).map(({ input, answer }) => `${input} was not refused: ${answer}`),
    ...(server.child.exitCode === 0 ? [] : ['The gateway did not end cleanly on SIGTERM']),
  ];
}

/** `dir` holds the build. */
export async function soak(dir: string, turns: number): Promise<string[]> {
  const outside = await startOutside();
  try {
    return await inScratch((home) => run(dir, turns, home, outside));
  } finally {
    outside.close();
    hangUp();
  }
}
