import { expect, it } from 'vitest';
import { openPostgres } from '../../src/storage/postgres/index.js';
import { eventually } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { operatorCommandsSuite } from '../support/operator-commands-suite.js';
import { operatorSuite } from '../support/operator-suite.js';
import { database, dumpOf, inSession } from './support.js';

const start = operatorSuite('PostgreSQL', async () => {
  const url = await database();
  return { open: () => openPostgres(url, { logger: recordingLogger() }), dump: () => dumpOf(url) };
});

operatorCommandsSuite('PostgreSQL', async () => {
  const databaseUrl = await database();
  return { config: { databaseUrl }, dump: () => dumpOf(databaseUrl) };
});

it('takes one answer to a deferred approval, of all that reach three gateways at once', async () => {
  const first = await start();
  const gateways = [first, await first.front(), await first.again()];
  await first.run({ ...inSession('call refund {"order":"7"}'), channel: 'ops' });
  const { id } = await gateways[1]!.approval();
  const answers = await Promise.all([...gateways, ...gateways].map((one) => one.answer(id)));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 404, 404, 404, 404, 404]);
  const { runId } = (await answers.find(({ ok }) => ok)!.json()) as { runId: string };
  expect(await first.settled(runId)).toMatchObject({ status: 'replied', delivered: true });
  expect(first.state.refunds).toEqual(['7']);
});

it('forgets a session whose turn runs on another gateway, and tells the mounts there', async () => {
  const heard: string[] = [];
  const forget = (keys: readonly string[]) => void heard.push(...keys);
  const working = await start({ mounts: [{ path: '/mine', fetch: () => undefined, forget }] });
  const front = await working.front({ mounts: [] });
  await working.hook(inSession('hang, zebra'));
  await eventually(async () => expect(await front.keys()).toEqual(['hook:a']));
  expect(await front.forget('hook:a')).toMatchObject({ sessions: ['hook:a'], runs: 1 });
  await eventually(() => expect(heard).toEqual(['hook:a']));
  await eventually(() => expect(working.agent.load().running).toBe(0));
  expect(await working.dump()).not.toContain('zebra');
  expect(await working.run(inSession('hi'))).toMatchObject({ status: 'replied' });
});
