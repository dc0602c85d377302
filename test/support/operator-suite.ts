import { join } from 'node:path';
import { NEVER, of, throwError } from 'rxjs';
import { createHooks, defineTool, type Chunk, type Model } from 'turnstream';
import type { Backend } from 'turnstream/gateway';
import { jsonlStore } from 'turnstream/node';
import { demoModel } from 'turnstream/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { fileCounters } from '../../src/storage/sqlite/counters.js';
import { budget } from '../../src/plugins/budget/budget.js';
import { eventually, framesOf, lastText, OPERATOR, receiver, SENDER, startGateway } from '../gateway/support.js';
import { job } from './inbox-suite.js';
import { recordingLogger } from './logger.js';
import { scratch } from './process.js';

type Setup = NonNullable<Parameters<typeof startGateway>[0]>;

export interface Storage {
  open(): Promise<Backend>;
  /** All that is stored, as text. */
  dump(): string | Promise<string>;
}

const inSession = (message: string, name = 'a') => ({ message, sessionKey: `hook:${name}`, sessionMode: 'persistent' });
const refund = (order = 'order-7') => `call refund {"order":"${order}"}`;
const keysOf = (listed: { sessionKey: string }[]) => listed.map(({ sessionKey }) => sessionKey).sort();

/** What an operator can do, on every backend. `dir` is for what the backend does not keep. */
export function operatorSuite(name: string, storage: (dir: string) => Storage | Promise<Storage>) {
  async function start(setup: Setup = {}) {
    const dir = scratch();
    const { open, dump } = await storage(dir);
    const channel = await receiver();
    const state = { refunds: [] as string[], broken: false, vetoed: false, timeoutMs: undefined as number | undefined };
    const model: Model = (request, options) => {
      if (state.broken) return throwError(() => new Error('Broken'));
      if (/\bhang\b/.test(lastText(request))) return NEVER;
      return lastText(request) === 'leak'
        ? of<Chunk[]>({ type: 'text', text: 'leaked' }, { type: 'finish', stopReason: 'stop' })
        : demoModel(request, options);
    };
    const tool = defineTool({
      description: 'Refunds',
      parameters: z.object({ order: z.string() }),
      execute: ({ order }) => (state.refunds.push(order), 'refunded'),
    });

    async function again(more: Setup = {}, wrap = (backend: Backend) => backend) {
      const backend = wrap({ counters: fileCounters(join(dir, 'counters.db')), ...(await open()) });
      onTestFinished(() => backend.close());
      const logger = recordingLogger();
      const hooks = createHooks({ logger });
      hooks.use(budget({ perSession: 1e9, counters: backend.counters }));
      const ask = () => ({ requireApproval: { title: 'Refund?', deferred: true, timeoutMs: state.timeoutMs } });
      hooks.on('before_tool_call', ask, { matcher: ['refund'] });
      hooks.on('before_agent_run', () => (state.vetoed ? { outcome: 'block', reason: 'Closed' } : undefined));
      hooks.on('message_sending', ({ content }) => (content === 'leaked' ? { cancel: true } : undefined));
      const store = backend.store ?? jsonlStore(join(dir, 'sessions'));
      const agent = { model, store, tools: { refund: tool }, subagents: true };
      const channels = { ops: { url: channel.baseUrl } };
      const t = await startGateway({ channels, logger, ...setup, ...more, hooks, backend, agent });
      const run = async (body: object) => t.settled((await t.hook(body)).runId);
      return {
        ...t,
        logger,
        run,
        stop: () => t.gateway.stop().then(() => backend.close()),
        answer: (id: string, decision = 'allow-once') => t.call(`/api/approvals/${id}`, { decision }),
        forget: (sessionKey: string) => t.json('/api/sessions/forget', { sessionKey }),
        keys: async () => keysOf((await t.json('/api/sessions')).sessions),
        stored: () => store.deferred!(),
      };
    }
    /** A gateway that takes requests and runs no job. */
    const front = (more?: Setup) =>
      again(more, (backend) => ({ ...backend, inbox: { ...backend.inbox, claim: async () => [] } }));
    const posted = () => channel.requests.map(({ body }) => body);
    return { ...(await again()), again, front, state, dump, posted };
  }

  describe(`${name}: one user`, () => {
    it('has their sessions and approvals listed, and an answer can be held to a session', async () => {
      const t = await start();
      for (const key of ['ada:1', 'ada:2', 'adam:1']) await t.settled((await t.say(refund(), key)).runId);
      const page = await t.json('/api/sessions?prefix=ada:&limit=1');
      const rest = await t.json(`/api/sessions?prefix=ada:&after=${page.next}`);
      expect(keysOf([...page.sessions, ...rest.sessions])).toEqual(['ada:1', 'ada:2']);
      const { approvals } = await t.json('/api/approvals?prefix=ada:');
      expect(keysOf(approvals)).toEqual(['ada:1', 'ada:2']);
      const answer = (sessionKey: string) =>
        t.call(`/api/approvals/${approvals[0].id}`, { decision: 'deny', sessionKey });
      expect((await answer('adam:1')).status).toBe(404);
      await t.settled(((await (await answer('ada:1')).json()) as { runId: string }).runId);
      expect(keysOf((await t.json('/api/approvals?prefix=ada:')).approvals)).toEqual(['ada:2']);
    });
  });

  describe(`${name}: runs`, () => {
    it('that failed are listed a page at a time, and retried: one, and then the rest in order', async () => {
      const t = await start();
      t.state.broken = true;
      const ids: string[] = [];
      for (const text of ['one', 'two', 'three']) ids.push((await t.run({ ...inSession(text), channel: 'ops' })).runId);
      const page = await t.json('/api/runs?limit=2');
      expect(page.runs).toMatchObject(ids.slice(0, 2).map((runId) => ({ runId, status: 'failed', retryable: true })));
      expect(await t.json(`/api/runs?after=${page.next}`)).toEqual({ runs: [await t.settled(ids[2]!)] });
      expect(await t.json('/api/runs?sessionKey=other')).toEqual({ runs: [] });

      t.state.broken = false;
      expect(await t.json(`/api/runs/${ids[0]}/retry`, {})).toEqual({ ok: true, runId: ids[0] });
      expect(await t.settled(ids[0]!)).toMatchObject({ status: 'replied' });
      expect((await t.call(`/api/runs/${ids[0]}/retry`, {})).status).toBe(409);
      expect(await t.json('/api/runs/retry', {})).toEqual({ ok: true, queued: ids.slice(1), erased: [] });
      await t.settled(ids[2]!);
      const replies = t.posted().filter(({ kind }) => kind === 'final');
      expect(replies.map(({ runId }) => runId)).toEqual(ids);
      expect(await t.json('/api/runs')).toEqual({ runs: [] });
    });

    it('whose caller was told of the failure are retried only by id', async () => {
      const t = await start();
      t.state.broken = true;
      const streamed = await t.call('/api/messages', { sessionKey: 'bob', content: 'two', stream: true });
      const told = [
        (await framesOf(streamed)).at(-1).runId,
        (await t.say('one')).runId,
        (await t.hook({ ...inSession('three'), waitForCompletion: true })).runId,
      ];
      t.state.broken = false;
      expect(await t.json('/api/runs/retry', {})).toEqual({ ok: true, queued: [], erased: [], told });

      // Nobody waits for a retry, so nobody hears of its failure.
      t.state.broken = true;
      await t.json(`/api/runs/${told[0]}/retry`, {});
      await t.settled(told[0]);
      expect(await t.json('/api/runs/retry', {})).toMatchObject({ queued: [told[0]] });
    });

    it('whose caller had hung up, or was told that they are queued, are retried with the rest', async () => {
      const first = await start();
      await first.stop();
      first.state.broken = true;
      let open = false;
      const shut = ({ inbox, ...rest }: Backend): Backend => ({
        ...rest,
        inbox: { ...inbox, claim: async (most) => (open ? inbox.claim(most) : []) },
      });
      const stopping = await first.again({}, shut);
      const left = stopping.say('one');
      await eventually(async () => expect((await stopping.backend.inbox.backlog()).queued).toBe(1));
      await stopping.stop();
      expect(await left).toMatchObject({ status: 'queued' });

      const t = await first.again({}, shut);
      const [body, headers] = [
        JSON.stringify({ sessionKey: 'ada', content: 'two' }),
        { authorization: `Bearer ${OPERATOR}` },
      ];
      const caller = new AbortController();
      const gone = t.gateway.fetch(
        new Request(`${t.url}/api/messages`, { method: 'POST', body, headers, signal: caller.signal }),
      );
      await eventually(async () => expect((await t.backend.inbox.backlog()).queued).toBe(2));
      caller.abort();
      open = true;
      const queued = [(await left).runId, ((await (await gone).json()) as { runId: string }).runId];
      first.state.broken = false;
      expect(await t.json('/api/runs/retry', {})).toEqual({ ok: true, queued, erased: [] });
    });

    it('whose message was erased are not retried, and the refusal names the setting', async () => {
      const t = await start({ keepFailed: false });
      t.state.broken = true;
      const { runId } = await t.run(inSession('one'));
      const refusal = await t.call(`/api/runs/${runId}/retry`, {});
      expect(refusal.status).toBe(410);
      expect(await refusal.text()).toContain('gateway.keepFailed');
      expect(await t.json('/api/runs/retry', {})).toEqual({ ok: true, queued: [], erased: [runId] });
      expect((await t.call('/api/runs/nothing/retry', {})).status).toBe(404);
    });

    it('that are owed are listed without their messages', async () => {
      const t = await start();
      await t.running((await t.hook(inSession('hang'))).runId);
      await t.hook(inSession('private words'));
      const { runs } = await t.json('/api/runs?status=owed');
      expect(runs).toMatchObject([{ status: 'running' }, { status: 'queued', sessionKey: 'hook:a' }]);
      expect(JSON.stringify(runs)).not.toContain('private');
    });
  });

  describe(`${name}: a deferred approval`, () => {
    it('is answered once after a restart, and the reply goes where the first one went', async () => {
      const first = await start();
      await first.json('/api/messages', {
        ...{ sessionKey: 'ada', content: refund() },
        ...{ channel: 'ops', to: 'room', metadata: { card: 'raw-card' } },
      });
      await first.stop();
      const t = await first.again();
      const approval = await t.approval();
      expect(approval).toMatchObject({ deferred: true, sessionKey: 'ada', params: { order: 'order-7' } });
      expect(JSON.stringify(approval)).not.toContain('raw-card');

      const answers = await Promise.all([1, 2, 3].map(() => t.answer(approval.id)));
      expect(answers.map(({ status }) => status).sort()).toEqual([200, 404, 404]);
      const { runId } = (await answers.find(({ ok }) => ok)!.json()) as { runId: string };
      expect(await t.settled(runId)).toMatchObject({ status: 'replied', delivered: true });
      expect(first.posted().at(-1)).toMatchObject({ runId, to: 'room', content: 'The tool refund said: refunded' });
      expect((await t.answer(approval.id, 'deny')).status).toBe(404);
      expect(first.state.refunds).toEqual(['order-7']);
      expect(await t.json('/api/approvals')).toEqual({ approvals: [] });
    });

    it('that is denied runs nothing', async () => {
      const t = await start();
      await t.say(refund());
      const { runId } = (await (await t.answer((await t.approval()).id, 'deny')).json()) as { runId: string };
      expect((await t.settled(runId)).content).toMatch(/denied/i);
      expect(t.state.refunds).toEqual([]);
    });

    it('can be answered anew after an answer that the gate stopped', async () => {
      const t = await start();
      await t.say(refund());
      const { id } = await t.approval();
      const answered = async () => t.settled((await t.json(`/api/approvals/${id}`, { decision: 'allow-once' })).runId);
      t.state.vetoed = true;
      expect((await answered()).status).toBe('blocked');
      expect((await answered()).status).toBe('blocked');
      t.state.vetoed = false;
      expect((await answered()).status).toBe('replied');
      expect(t.state.refunds).toEqual(['order-7']);
    });

    it('expires with no turn in its session, but not while its own answer is queued', async () => {
      const first = await start();
      first.state.timeoutMs = 1500;
      await first.say(refund('in-time'), 'ada');
      const { id } = await first.approval();
      await first.say(refund('never'), 'bob');
      await first.stop();
      const front = await first.front();
      // One ahead of the answer, which also starts after the deadline.
      await front.backend.inbox.add([job('ada', 'Any news?')]);
      const { runId } = await front.json(`/api/approvals/${id}`, { decision: 'allow-once' });
      expect(keysOf((await front.json('/api/approvals')).approvals)).not.toContain('ada');
      await eventually(async () => expect(await front.agent.approvals()).toEqual([]));
      await front.stop();
      const idle = await first.front();
      await eventually(async () => expect(keysOf([...(await idle.stored())])).toEqual(['ada']));
      await idle.stop();

      const working = await first.again();
      expect(await working.settled(runId)).toMatchObject({ status: 'replied' });
      expect(first.state.refunds).toEqual(['in-time']);
      expect(await working.stored()).toEqual([]);
    });
  });

  describe(`${name}: sessions`, () => {
    it('are listed a page at a time, and show only what was delivered', async () => {
      const t = await start();
      const awkward = 'a/../b?c\0\ud800';
      await t.say('leak', awkward);
      await t.say('hi', 'bob');
      const page = await t.json('/api/sessions?limit=1');
      const rest = await t.json(`/api/sessions?after=${page.next}`);
      expect(keysOf([...page.sessions, ...rest.sessions])).toEqual([awkward, 'bob']);
      const history = async (view?: string) =>
        (await t.json('/api/sessions/history', { sessionKey: awkward, view })).messages;
      expect(await history()).toMatchObject([{ role: 'user' }]);
      expect(await history('model')).toMatchObject([{ role: 'user' }, { content: [{ text: 'leaked' }] }]);
    });

    it('leave no byte once forgotten, and their neighbours stay whole', async () => {
      const t = await start();
      const mine = (text: string) => inSession(text, 'zebra');
      await t.run(inSession(refund('otter'), 'otter'));
      await t.run(mine('an archived zebra'));
      await t.say('/new', 'hook:zebra');
      await t.run(mine(refund('zebra')));
      await t.run(mine('call sessions_spawn {"task":"a zebra for a child"}'));
      await t.run({ ...mine('an isolated zebra'), sessionMode: 'isolated' });
      t.state.broken = true;
      await t.run(mine('a failed zebra'));
      t.state.broken = false;
      await t.running((await t.hook(mine('hang, zebra'))).runId);
      const waiting = t.say('a queued zebra', 'hook:zebra');
      await eventually(async () => expect((await t.json('/api/runs?status=owed')).runs).toHaveLength(2));
      await t.backend.systemEvents.add('hook:zebra', 'a zebra event');
      await t.backend.counters!.add('budget:session:hook:zebra', 1);
      expect(await t.dump()).toMatch(/a queued zebra/);

      const forgotten = await t.forget('hook:zebra');
      expect(forgotten).toMatchObject({ ok: true, runs: 8, systemEvents: 1 });
      expect(forgotten.sessions).toHaveLength(3);
      expect(await waiting).toMatchObject({ status: 'aborted' });
      expect(await t.keys()).toEqual(['hook:otter']);
      expect(keysOf((await t.json('/api/approvals')).approvals)).toEqual(['hook:otter']);
      await t.stop();
      expect((await t.dump()).match(/.{0,40}zebra.{0,40}/g)).toBeNull();
      expect(await t.dump()).toContain('otter');
    });

    it('of an isolated run take its job and record with them, and leave the rest of its queue', async () => {
      const t = await start();
      const isolated = (text: string) => ({ ...inSession(text), sessionMode: 'isolated' });
      const otter = await t.run(isolated('an otter'));
      const replied = await t.run(isolated('a zebra'));
      t.state.broken = true;
      const failed = await t.run(isolated('a failed zebra'));
      t.state.broken = false;
      const hanging = await t.hook(isolated('hang, zebra'));
      const behind = await t.hook(isolated('another otter'));
      await eventually(async () => expect(await t.keys()).toContain(`hook:a:run:${hanging.runId}`));

      expect(await t.forget(`hook:b:run:${otter.runId}`)).toMatchObject({ runs: 0 });
      for (const { runId } of [replied, failed, hanging]) {
        const key = `hook:a:run:${runId}`;
        expect(await t.forget(key)).toMatchObject({ sessions: [key], runs: 1 });
      }
      for (const { runId } of [otter, behind]) expect(await t.settled(runId)).toMatchObject({ status: 'replied' });
      await t.stop();
      expect((await t.dump()).match(/.{0,40}zebra.{0,40}/g)).toBeNull();
    });

    it('take the jobs of their background subagents with them, also before those have started', async () => {
      const t = await start({ concurrency: 1 });
      const spawn = 'call sessions_spawn {"task":"a zebra for a child","background":true}';
      const [parent, other] = [job('ada', spawn), job('bob', 'hang')];
      await t.backend.inbox.add([parent, other]);
      await t.running(other.runId);
      expect((await t.json('/api/runs?status=owed')).runs).toHaveLength(2);
      expect(await t.forget('ada')).toMatchObject({ runs: 2 });
      await t.stop();
      expect((await t.dump()).match(/.{0,40}zebra.{0,40}/g)).toBeNull();
    });

    it("take a queued subagent with them under the agent's own forget too", async () => {
      const t = await start({ concurrency: 1 });
      const other = job('bob', 'hang');
      await t.backend.inbox.add([job('ada', 'call sessions_spawn {"task":"Count","background":true}'), other]);
      await t.running(other.runId);
      await t.agent.forget('ada');
      expect((await t.json('/api/runs?status=owed')).runs).toMatchObject([{ runId: other.runId }]);
    });

    it('that are idle leave no reply in the records, which still tell a redelivery', async () => {
      const first = await start();
      const hook = { ...inSession('a zebra'), idempotencyKey: 'k', waitForCompletion: true };
      const receipt = await first.hook(hook);
      await first.run({ ...inSession('an isolated zebra', 'b'), sessionMode: 'isolated' });
      expect((await first.settled(receipt.runId)).content).toContain('zebra');
      await first.stop();
      const t = await first.again({ retention: { idleMs: 1 } });
      await eventually(async () => expect(await t.keys()).toEqual([]));
      expect(await t.hook(hook)).toEqual(receipt);
      await t.stop();
      expect((await first.dump()).match(/.{0,40}zebra.{0,40}/g)).toBeNull();
    });

    it('that are idle are forgotten only with retention, and not while they have work or an approval', async () => {
      const first = await start();
      for (const key of ['idle', 'queued']) await first.say('hi', key);
      await first.say(refund(), 'asking');
      first.state.broken = true;
      await first.say('hi', 'failed');
      await first.backend.counters!.add('budget:session:idle', 1);
      await first.stop();
      const off = await first.front();
      await off.backend.inbox.add([job('queued', 'more')]);
      await off.stop();
      await (await first.front({ retention: { idleMs: 3_600_000 } })).stop();

      const check = await first.front();
      expect(await check.keys()).toHaveLength(4);
      await check.stop();
      const lines: string[] = [];
      const logger = { ...recordingLogger(), info: (line: string) => void lines.push(line) };
      const on = await first.front({ retention: { idleMs: 1 }, logger });
      await eventually(() => expect(lines).toContain('Forgot idle sessions (retention.idleMs): 1'));
      expect(await on.keys()).toEqual(['asking', 'failed', 'queued']);
      expect(await on.backend.counters!.get('budget:session:idle')).toBe(0);
    });
  });

  it(`${name}: the webhook token opens none of it`, async () => {
    const t = await start();
    for (const path of ['runs', 'sessions']) expect((await t.call(`/api/${path}`, undefined, SENDER)).status).toBe(401);
    expect((await t.call('/api/sessions/forget', { sessionKey: 'ada' }, SENDER)).status).toBe(401);
  });

  return start;
}
