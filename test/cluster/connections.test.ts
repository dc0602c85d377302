// One connection is cut or stalls, while the database stays up.
import { Client } from 'pg';
import { of, throwError } from 'rxjs';
import { createHooks, defineTool, textOf, type Chunk, type Model } from 'turnstream';
import { budget } from 'turnstream/plugins';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import type { ApprovalRequest } from '../../src/guard/turn/events.js';
import type { Notice } from '../../src/gateway/queue/backend.js';
import { eventually, receiver, startGateway } from '../gateway/support.js';
import { job } from '../support/inbox-suite.js';
import { recordingLogger } from '../support/logger.js';
import { call, header, hold, holding, said, write } from '../support/store-suite.js';
import { query } from './postgres.js';
import { startProxy, type Blow } from './proxy.js';
import { backendOn, database, inSession } from './support.js';
import { WRITES } from './writes.js';

/** With `midway`, a transaction is struck at its write, and not at its commit. */
type Mishap = Blow & { readonly midway?: boolean };

const MISHAPS = (['cut', 'stall'] as const).flatMap((how): [string, Mishap][] => [
  [`${how} before it is written`, { how, when: 'before' }],
  [`${how} before it is committed`, { how, when: 'after', midway: true }],
  [`${how} before its answer comes`, { how, when: 'after' }],
]);

async function behindProxy() {
  const url = await database();
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.close());
  const backend = await backendOn(proxy.url, { stallMs: 200 });
  /** Strikes each of these writes `times` times. Gives the names of those that are still to be struck. */
  function aim(writes: Record<string, RegExp>, { midway, ...blow }: Mishap, times = 1) {
    const left = Object.entries(writes).flatMap((entry) => Array<typeof entry>(times).fill(entry));
    proxy.strike = ({ said, commits }) => {
      const at = left.findIndex(([, pattern]) => (commits || midway) && pattern.test(said));
      return at < 0 ? undefined : (left.splice(at, 1), blow);
    };
    return () => left.map(([name]) => name);
  }
  return { url, proxy, backend, aim };
}

/** A gateway whose model has `work` called with each message's text, and then replies with the result. */
async function working(backend: Awaited<ReturnType<typeof backendOn>>, during?: () => Promise<unknown>) {
  const ran: string[] = [];
  const counted: number[] = [];
  let down = true;
  const model: Model = ({ messages }) => {
    const last = messages.at(-1)!;
    const text = textOf(last);
    const what = /\[(.+)\]/.exec(text)?.[1];
    if (what === 'down' && down) return ((down = false), throwError(() => ({ statusCode: 503 })));
    const usage = { input: 1, output: 0 };
    const calling = { type: 'toolCall', id: `call-${messages.length}`, name: 'work', arguments: { what } } as const;
    return last.role === 'user'
      ? of<Chunk[]>(calling, { type: 'finish', stopReason: 'toolUse', usage })
      : of<Chunk[]>({ type: 'text', text }, { type: 'finish', stopReason: 'stop', usage });
  };
  const work = defineTool({
    description: 'Works',
    parameters: z.object({ what: z.string() }),
    execute: async ({ what }) => (ran.push(what), await during?.(), `did ${what}`),
  });
  const hooks = createHooks({ logger: recordingLogger() });
  const add = async (_name: string, amount: number) => (
    await backend.counters.add('all', amount),
    void counted.push(amount)
  );
  hooks.use(budget({ perDay: 1e6, counters: { get: () => backend.counters.get('all'), add } }));
  hooks.on('before_tool_call', ({ params }) =>
    params.what === 'ask' ? { requireApproval: { title: 'Work?', description: '', deferred: true } } : undefined,
  );
  const channel = await receiver();
  const agent = { model, tools: { work }, store: backend.store };
  const started = await startGateway({ backend, hooks, agent, channels: { ops: { url: channel.baseUrl } } });
  const send = async (what: string, sessionKey?: string) =>
    (await started.hook({ ...inSession(`[${what}]`, sessionKey), channel: 'ops' })).runId as string;
  const replies = () => channel.requests.map(({ body }) => body.content as string);
  return { ...started, ran, counted, send, replies };
}

describe.each(MISHAPS)('a connection that meets a %s', (_title, mishap) => {
  it('at each write of a job interrupts nothing, and repeats nothing', async () => {
    const { url, backend, aim } = await behindProxy();
    const heard: Notice[] = [];
    (await backendOn(url)).bus.notices$.subscribe((notice) => heard.push(notice));
    const left = aim(WRITES, mishap);
    const t = await working(backend, () => eventually(() => expect(left()).not.toContain('renewing the lease')));

    const runIds = [await t.send('one'), await t.send('down'), await t.send('three'), await t.send('ask')];
    for (const runId of runIds) expect(await t.settled(runId)).toMatchObject({ status: 'replied', attempts: 1 });
    const answer = await t.json(`/api/approvals/${(await t.approval()).id}`, { decision: 'allow-once' });
    expect(await t.settled(answer.runId)).toMatchObject({ status: 'replied', attempts: 1 });
    expect(await t.say('[waited for]')).toMatchObject({ status: 'replied', content: 'did waited for' });

    expect(left()).toEqual([]);
    expect(t.ran).toEqual(['one', 'down', 'three', 'ask', 'waited for']);
    expect(t.replies().filter((text) => text.startsWith('did'))).toEqual([
      'did one',
      'did down',
      'did three',
      'did ask',
    ]);
    const roles = (await t.agent.history('hook:a')).map(({ role }) => role).join(' ');
    expect(roles).toBe(Array(5).fill('user assistant toolResult assistant').join(' '));
    expect(await backend.store.deferred!()).toEqual([]);
    expect(await backend.inbox.backlog()).toMatchObject({ queued: 0, running: 0, waiting: 0 });
    await eventually(async () => expect([t.counted.length, await backend.counters.get('all')]).toEqual([11, 11]));
    await eventually(() => expect(heard.map(({ type }) => type)).toEqual(['run_start', 'run_end']));
  });

  it('at a reset, an erasure, an event or an approval does each once', async () => {
    const { url, backend, aim } = await behindProxy();
    const { store, systemEvents, approvals, inbox } = backend;
    const left = aim(
      {
        reset: /INSERT INTO turnstream\.archives/,
        erasure: /DELETE FROM turnstream\.archives/,
        'erasure of jobs': /DELETE FROM turnstream\.runs WHERE left/,
        event: /INSERT INTO turnstream\.system_events/,
        question: /INSERT INTO turnstream\.approvals/,
        answer: /DELETE FROM turnstream\.approvals WHERE id/,
      },
      mishap,
    );
    for (const key of ['a', 'b']) await write(store, key, header(key));
    await holding(store, 'a', (session) => session.archive());
    await holding(store, 'b', (session) => session.forget());
    expect(await query(url, 'SELECT session_key FROM turnstream.archives')).toEqual([{ session_key: '"a"' }]);
    expect(await store.read('b')).toEqual([]);
    await inbox.add([job('b', 'Hello')]);
    expect(await inbox.forget('b')).toBe(1);
    expect(await systemEvents.add('a', 'Knock')).toBe('queued');
    await approvals.add({ id: 'q', timeoutMs: 600_000 } as ApprovalRequest);
    expect([await approvals.remove('q'), await approvals.remove('q')]).toEqual([true, false]);
    expect(left()).toEqual([]);
  });
});

it('lets no stalled write land after those that followed it', async () => {
  const { proxy, backend, aim } = await behindProxy();
  const left = aim({ deferral: WRITES['the deferred call'] }, { how: 'stall', when: 'before' });
  const session = await hold(backend.store, 'a');
  await session.append(header('a'));
  await session.setDeferred!([call('a', 1)]);
  await session.setDeferred!([]);
  await proxy.thaw();
  expect([left(), await backend.store.deferred!()]).toEqual([[], []]);
});

it('lets a statement finish that is only slow', async () => {
  const { url, backend } = await behindProxy();
  await query(
    url,
    `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';
    CREATE TRIGGER slow BEFORE INSERT ON turnstream.entries FOR EACH ROW EXECUTE FUNCTION slow()`,
  );
  await write(backend.store, 'a', header('a'), said('Slow'));
  expect(await backend.store.read('a')).toEqual([header('a'), said('Slow')]);
});

it.each(['cut', 'stall'] as const)('misses no notice while a listening connection meets a %s', async (how) => {
  const { url, backend, aim } = await behindProxy();
  const other = await backendOn(url);
  const heard: Notice[] = [];
  backend.bus.notices$.subscribe((notice) => heard.push(notice));
  const left = aim({ pulse: /^Q[^]{4}SELECT\0$/ }, { how, when: 'before' });
  const sent: Notice[] = [];
  await eventually(() => {
    other.bus.publish((sent[sent.length] = { type: 'run_start', runId: String(sent.length) }));
    expect(left()).toEqual([]);
  });
  await eventually(() => expect(heard).toEqual(sent));
});

describe.each(['before', 'after'] as const)(
  'a write that is cut %s it lands, on every connection that tries it',
  (when) => {
    it('has its job wait and resume, with no tool run twice', async () => {
      const { backend, aim } = await behindProxy();
      const t = await working(backend);
      const names = [
        'holding the session',
        'the header',
        'the message',
        'the tool call',
        'the tool result',
        'the reply',
      ] as const;
      for (const [at, name] of names.entries()) {
        const left = aim({ [name]: WRITES[name] }, { how: 'cut', when }, 3);
        const runIds = [await t.send(name, `hook:${at}`), await t.send(`after ${name}`, `hook:${at}`)];
        for (const runId of runIds)
          expect(await t.settled(runId), name).toMatchObject({ status: 'replied', attempts: 1 });
        const history = await t.agent.history(`hook:${at}`);
        expect(history.map(({ role }) => role).join(' '), name).toBe(
          Array(2).fill('user assistant toolResult assistant').join(' '),
        );
        expect([left(), textOf(history.at(-1)!)]).toEqual([[], `did after ${name}`]);
      }
      expect(t.ran).toEqual([...new Set(t.ran)]);
    });
  },
);

it('loses none of 300 jobs to six pg_terminate_backend on connections that write an entry', async () => {
  const url = await database();
  const t = await working(await backendOn(url));
  // The gateway's own connections will all be waiting for the lock.
  const backend = await backendOn(url);
  const blocker = new Client(url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  const runIds: string[] = [];
  for (let round = 0; round < 6; round++) {
    await blocker.query('BEGIN; LOCK turnstream.entries IN SHARE MODE');
    runIds.push(...(await backend.inbox.add(Array.from({ length: 50 }, (_, at) => job(`${at}`, `[${at} ${round}]`)))));
    const cut = `SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_locks WHERE NOT granted
      AND pg_backend_pid() = ANY (pg_blocking_pids(pid)) LIMIT 1) AS writer`;
    await eventually(async () => expect((await blocker.query(cut)).rows).toHaveLength(1));
    await blocker.query('COMMIT');
  }
  await eventually(async () =>
    expect(await backend.inbox.backlog()).toMatchObject({ queued: 0, running: 0, waiting: 0 }),
  );
  for (const runId of runIds) expect(await backend.inbox.status(runId)).toMatchObject({ status: 'replied' });
  for (let at = 0; at < 50; at++) {
    expect(t.ran.filter((what) => what.startsWith(`${at} `))).toEqual(
      [0, 1, 2, 3, 4, 5].map((round) => `${at} ${round}`),
    );
  }
});
