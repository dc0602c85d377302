import { textOf, type Store } from 'turnstream';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, OPERATOR, receiver, SENDER } from '../gateway/support.js';
import { openAiMock, type OpenAiBody } from '../support/openai-mock.js';
import { newDatabase, programs, query, scratchServer } from './postgres.js';
import { backendOn, database, gate, inSession, NEVER, projectWith, serve } from './support.js';

const jobIn = (text: string) => /job-\d+/.exec(text)?.[0] ?? text;
const asked = ({ messages }: OpenAiBody) => jobIn(JSON.stringify(messages.at(-1)));

const transcript = async (store: Store, sessionKey: string) =>
  (await store.read(sessionKey)).flatMap((entry) => (entry.type === 'message' ? jobIn(textOf(entry.message)) : []));

/** `start(name)` starts a gateway with a folder of its own. Its name is the model that it asks for. */
async function cluster(databaseUrl: string, answer: (job: string, gateway: string) => string | Promise<string>) {
  const model = await openAiMock((body) => answer(asked(body), body.model));
  const channel = await receiver();
  const shared = { databaseUrl, providers: { mock: model.provider }, channels: { out: { url: channel.baseUrl } } };
  return {
    model,
    delivered: () => channel.requests.map(({ body }) => body),
    start: (name: string, settings = {}) =>
      serve(projectWith({ ...shared, model: `mock/${name}`, gateway: { port: 0, token: OPERATOR, ...settings } })),
  };
}

const post = (at: number, sessionKey?: string) => ({ ...inSession(`job-${at}`, sessionKey), channel: 'out', to: 'x' });

it('loses no job to a kill -9, runs none out of order and overlaps none', async () => {
  const [SESSIONS, JOBS] = [8, 96];
  const url = await database();
  const open = new Map<number, string>();
  const overlaps: string[] = [];
  const intake = gate();
  let answeredByA = 0;
  const { start, delivered } = await cluster(url, async (job, gateway) => {
    const session = Number(job.slice(4)) % SESSIONS;
    if (open.has(session)) overlaps.push(job);
    open.set(session, gateway);
    await intake.opened;
    if (gateway === 'a' && ++answeredByA > 4) return NEVER;
    open.delete(session);
    return job;
  });
  const [a, b] = await Promise.all([start('a', { concurrency: 4 }), start('b', { concurrency: 2 })]);
  const runIds: string[] = [];
  for (let at = 0; at < JOBS; at++) {
    runIds.push(
      (await (at % 3 ? a : b).hook(post(at, `hook:${at % SESSIONS}`), { 'idempotency-key': `k${at}` })).runId,
    );
  }
  intake.open();
  await eventually(() => expect(answeredByA).toBe(8));
  a.child.kill('SIGKILL');
  await a.ended;
  for (const [session, gateway] of open) if (gateway === 'a') open.delete(session);

  const records = [];
  for (const runId of runIds) records.push(await b.settled(runId));
  expect(records.map(({ content }) => content)).toEqual(runIds.map((_, at) => `job-${at}`));
  expect(records.filter(({ attempts }) => attempts === 2)).toHaveLength(4);
  expect(overlaps).toEqual([]);
  expect((await b.hook(post(1, 'hook:1'), { 'idempotency-key': 'k1' })).runId).toBe(runIds[1]);
  const { store } = await backendOn(url);
  for (let session = 0; session < SESSIONS; session++) {
    const jobs = Array.from({ length: JOBS / SESSIONS }, (_, at) => `job-${at * SESSIONS + session}`);
    const sent = delivered().filter(({ sessionKey }) => sessionKey === `hook:${session}`);
    expect(sent.map(({ content }) => content)).toEqual(jobs);
    expect(await transcript(store, `hook:${session}`)).toEqual(jobs.flatMap((job) => [job, job]));
  }
});

it('lets a paused gateway write, send and settle nothing after the takeover, and then work again', async () => {
  const url = await database();
  const late = gate<string>();
  const { start, model, delivered } = await cluster(url, (job, gateway) =>
    gateway === 'a' && job === 'job-1' ? late.opened : `from ${gateway}`,
  );
  const a = await start('a');
  const { runId } = await a.hook(post(1));
  await eventually(() => expect(model.requests).toHaveLength(1));
  a.child.kill('SIGSTOP');
  late.open('from a, too late');
  const b = await start('b');
  // Notices that reach a paused gateway's connection must not count as signs of its life.
  await eventually(async () => {
    await b.say('chatter', crypto.randomUUID());
    expect(await b.json(`/api/runs/${runId}`)).toMatchObject({ status: 'replied' });
  });
  b.child.kill('SIGTERM');
  expect((await b.ended).code).toBe(0);

  a.child.kill('SIGCONT');
  const second = await eventually(async () => {
    const answer = await a.hook(post(2), { 'idempotency-key': 'second' });
    expect(answer).toHaveProperty('runId');
    return answer;
  });
  await a.settled(second.runId);
  expect(await a.settled(runId)).toMatchObject({ content: 'from b', attempts: 2 });
  expect(delivered().map(({ content }) => content)).toEqual(['from b', 'from a']);
  expect(await transcript((await backendOn(url)).store, 'hook:a')).toEqual(['job-1', 'from b', 'job-2', 'from a']);
});

it('hands its turn over on SIGTERM, at the cost of no attempt', async () => {
  const { start, model } = await cluster(await database(), (_job, gateway) => (gateway === 'a' ? NEVER : 'from b'));
  const a = await start('a', { drainMs: 0 });
  const { runId } = await a.hook(post(1));
  await eventually(() => expect(model.requests).toHaveLength(1));
  const b = await start('b');
  a.child.kill('SIGTERM');
  expect(await a.ended).toMatchObject({ code: 0, stderr: 'Stopping on SIGTERM\n' });
  expect(await b.settled(runId)).toMatchObject({ content: 'from b', attempts: 1 });
});

it("counts one gateway's tokens against the next one's budget", async () => {
  const model = await openAiMock(['Fifteen tokens']);
  const config = {
    databaseUrl: await database(),
    model: 'mock/m',
    providers: { mock: model.provider },
    plugins: { entries: { budget: { config: { perSession: 15 } } } },
  };
  const a = await serve(projectWith(config));
  expect(await a.say('One')).toMatchObject({ status: 'replied' });
  a.child.kill('SIGTERM');
  await a.ended;
  const b = await serve(projectWith(config));
  expect(await b.say('Two')).toMatchObject({ status: 'blocked', reason: expect.stringMatching(/15 tokens/) });
});

// The server that DATABASE_URL names is not ours to stop.
it.skipIf(!programs())('answers 503 while the database is down, and goes on when it is back', async () => {
  const server = await scratchServer();
  onTestFinished(() => server.close());
  const { url } = await newDatabase(server.url);
  const down = gate();
  const { start, model, delivered } = await cluster(url, (job) => down.opened.then(() => job));
  const [a, b] = await Promise.all([start('a'), start('b')]);
  const runs = [await a.hook(post(1)), await b.hook(post(2))];
  await eventually(() => expect(model.requests).toHaveLength(1));
  await server.crash();
  down.open();
  await model.requests[0]!.closed;
  for (const gateway of [a, b]) {
    const refused = await gateway.call('/hooks/agent', post(3), SENDER);
    expect([refused.status, refused.headers.has('retry-after')]).toEqual([503, true]);
    await gateway.printed(/The inbox failed/);
  }

  await server.start();
  for (const [at, { runId }] of runs.entries())
    expect(await a.settled(runId)).toMatchObject({ content: `job-${at + 1}` });
  expect(delivered().map(({ content }) => content)).toEqual(['job-1', 'job-2']);
  const { store } = await backendOn(url);
  expect(await transcript(store, 'hook:a')).toEqual(['job-1', 'job-1', 'job-2', 'job-2']);
  const listeners = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'";
  await eventually(async () => expect(await query(url, listeners)).toHaveLength(3 * 2));
});
