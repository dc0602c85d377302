import { figure, table } from '../suite.js';
import { allowPending, type Allowed } from './approver.js';
import { readEvidence } from './evidence.js';
import { kindOf } from './faults.js';
import { growthOf, leaksIn, type Sample } from './flatness.js';
import { until, withGateway, type Gateway } from './gateway.js';
import { passLimits } from './limits.js';
import { OUTAGES, weather, type Outage } from './outages.js';
import type { Outside } from './outside.js';
import type { Vitals } from './plugin.js';
import { report } from './report.js';
import { reportRules, RULES } from './rules.js';
import { Senders } from './senders.js';

const between = (least: number, value: number, most: number): number =>
  Math.max(least, Math.min(Math.floor(value), most));

/**
 * Two fifths of the turns run between kills. The rest run in one process, since a kill would hide a leak, and that
 * process is weighed as it goes. Both parts have outages. Prints the report, and gives what was wrong.
 */
async function run(gateway: Gateway, turns: number, outside: Outside): Promise<string[]> {
  const begun = performance.now();
  const seconds = (): number => (performance.now() - begun) / 1000;
  const { dir, home } = gateway;
  const senders = new Senders(() => gateway.server.port);
  const { accepted, retries } = senders;
  const allowed: Allowed[] = [];
  const allow = (): Promise<void> => allowPending(gateway.server.port, allowed);

  const batch = Math.ceil(turns / 50);
  const outages: (string | number | undefined)[][] = [];
  async function outage(of: Outage['of'], kill: boolean): Promise<void> {
    const plan = { of, kill, ms: between(2000, turns / 5, 15_000), upTo: accepted.length + batch };
    const { refused, seconds: after } = await weather(plan, gateway, senders, outside);
    outages.push([kill ? `${of}, with a kill` : of, plan.ms / 1000, batch, refused, after]);
  }

  const stormy = Math.floor(turns * 0.4);
  const killed = Math.max(stormy - 4 * batch, 0);
  const kills = between(2, turns / 2000, 20);
  const killer = async (): Promise<void> => {
    for (let kill = 1; kill <= kills; kill++) {
      // By replies, so that each falls among running turns. Some nine jobs in ten end with one.
      await until(() => outside.replies.length >= (killed * 0.8 * kill) / kills);
      // Every other kill meets approvals that are pending, and the rest meet their answers.
      if (kill % 2 === 0) await allow();
      await gateway.killAndStart();
    }
  };
  await Promise.all([senders.sendUpTo(killed), killer()]);
  await gateway.drain();
  for (const of of OUTAGES) await outage(of, true);

  const fatal = accepted.length + (batch >> 1);
  const sent = senders.sendUpTo(accepted.length + batch, (job) => (job === fatal ? 'kills-the-gateway' : kindOf(job)));
  const deaths = await gateway.supervise(sent.then(() => gateway.drain()));
  const first = accepted.length;
  console.log(`\n${first} turns and ${kills} times kill -9, in ${figure(seconds())} s`);
  console.log(`One job killed its gateway ${deaths} times`);

  const { server } = gateway;
  const stages = between(1, turns / 1000, 12);
  const samples: Sample[] = [];
  const rows: (string | number)[][] = [];
  for (let stage = 1; stage <= stages; stage++) {
    await outage(OUTAGES[stage % OUTAGES.length] ?? 'model', false);
    await senders.sendUpTo(first + Math.ceil(((turns - first) * stage) / stages));
    const busy = await server.ask<Vitals>('vitals');
    await gateway.drain();
    await allow();
    await gateway.drain();
    const rest = await server.ask<Vitals>('vitals');
    samples.push({ ...rest, turns: accepted.length - first });
    rows.push([
      String(accepted.length),
      seconds(),
      busy.heapMb,
      rest.heapMb,
      rest.codeMb,
      rest.rssMb,
      busy.files,
      rest.files,
    ]);
  }
  table('Outages', [['Of the', 's', 'Jobs', 'Requests refused', 's from its end until all were done'], ...outages]);
  table('The last process, with a heap of 256 MB at most', [
    [
      'Turns',
      's',
      'Data MB, busy',
      'Data MB, at rest',
      'Code MB',
      'Resident MB',
      'Open files, busy',
      'Open files, at rest',
    ],
    ...rows,
  ]);
  const growth = growthOf(samples);
  console.log(
    growth
      ? `\nGrowth once warm: data ${growth.heapMb.toFixed(2)} MB, code ${growth.codeMb.toFixed(2)} MB, resident ${growth.rssMb.toFixed(1)} MB, ${growth.files} files`
      : '\nToo few turns to judge growth',
  );

  const refusals = await passLimits(dir, server.port);
  table('Input past a limit, with a heap of 256 MB at most', [
    ['Input', 'Refusal', 'ms, with making and sending it'],
    ...refusals.map(({ input, answer, refused, ms }) => [input, refused ? answer : 'NONE', ms]),
  ]);
  await server.kill('SIGTERM');

  return [
    ...report({ ...readEvidence(home), accepted, allowed, replies: outside.replies }, retries),
    ...reportRules(home, accepted, outside),
    ...(growth ? leaksIn(growth) : []),
    ...refusals.filter(({ refused }) => !refused).map(({ input, answer }) => `${input} was not refused: ${answer}`),
    ...(server.child.exitCode === 0 ? [] : ['The gateway did not end cleanly on SIGTERM']),
  ];
}

/** `dir` holds the build. */
export function soak(dir: string, turns: number): Promise<string[]> {
  // Few enough that the senders, who are faster than the turns, keep meeting a full inbox.
  const config = { gateway: { maxJobs: between(20, turns / 10, 1000) }, plugins: { entries: RULES } };
  return withGateway(dir, config, (gateway, outside) => run(gateway, turns, outside));
}
