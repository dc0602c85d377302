import { concat, NEVER, of } from 'rxjs';
import { createHooks, textOf } from 'turnstream';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Burst } from '../../src/gateway/queue/burst.js';
import { heartbeats } from '../../src/gateway/upkeep/heartbeat.js';
import { Jobs } from '../../src/gateway/queue/jobs.js';
import { Notices } from '../../src/gateway/queue/notices.js';
import { memorySystemEvents, MOST_WAITING } from '../../src/sessions/system-events.js';
import { job } from '../support/inbox-suite.js';
import {
  eventually,
  lastingStore,
  lastText,
  receiver,
  SENDER,
  sharedBackends,
  startGateway,
  tempBackend,
} from './support.js';

const inSession = (message: string, sessionKey = 'hook:a') => ({ message, sessionKey, sessionMode: 'persistent' });

describe('the worker', () => {
  it('runs no more than `concurrency` jobs, and answers 429 once the inbox is full', async () => {
    const backend = await tempBackend({ maxJobs: 3 });
    const { hook, call, json, running } = await startGateway({
      backend,
      concurrency: 2,
      script: [() => NEVER, () => NEVER],
    });
    const runIds = [];
    for (const key of ['hook:a', 'hook:b', 'hook:c']) runIds.push((await hook(inSession('hi', key))).runId);
    await running(runIds[1]);
    const refused = await call('/hooks/agent', { message: 'hi' }, SENDER);
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '5']);
    expect((await call('/api/messages', { sessionKey: 'a', content: 'hi' })).status).toBe(429);
    expect(await json(`/api/runs/${runIds[2]}`)).toMatchObject({ status: 'queued' });
  });

  it('records a failure and a timeout, and goes on with the session', async () => {
    const { hook, settled, logger } = await startGateway({ script: [new Error('No credit'), () => NEVER, 'Fine'] });
    const runs = [
      await hook(inSession('1')),
      await hook({ ...inSession('2'), timeoutSeconds: 1 }),
      await hook(inSession('3')),
    ];
    expect(await Promise.all(runs.map(({ runId }) => settled(runId)))).toMatchObject([
      { status: 'failed', reason: 'No credit' },
      { status: 'aborted', reason: 'The turn took longer than 1000 ms' },
      { status: 'replied' },
    ]);
    expect(logger.errors).toContain(`Run ${runs[0].runId} failed: No credit`);
  });

  it('gives an isolated turn a transcript of its own', async () => {
    const { hook, settled, model, agent } = await startGateway({ script: ['One', 'Two'] });
    await settled((await hook(inSession('first'))).runId);
    await settled((await hook({ ...inSession('second'), sessionMode: 'isolated' })).runId);
    expect(model.requests[1]!.messages).toHaveLength(1);
    expect(await agent.history('hook:a')).toHaveLength(2);
  });

  it('waits for an agent that is busy, and records a message that it can never take', async () => {
    const limits = { concurrentTurns: 1, queuedTotal: 0, messageChars: 2000 };
    const { hook, say, settled, running, agent } = await startGateway({
      script: [() => NEVER, 'Later'],
      agent: { limits },
    });
    void agent.send({ sessionKey: 'first', content: 'hi' });
    const { runId } = await hook(inSession('hi'));
    await running(runId);
    agent.abort('first');
    expect(await settled(runId)).toMatchObject({ content: 'Later' });
    expect(await say('x'.repeat(2001))).toMatchObject({
      status: 'rejected',
      reason: expect.stringMatching(/messageChars/),
    });
  });

  it('takes up a turn again that failed while the storage was down, and answers 503 meanwhile', async () => {
    const backend = await tempBackend();
    const down = new Error('disk I/O error');
    vi.spyOn(backend.inbox, 'add').mockRejectedValueOnce(down);
    vi.spyOn(backend.inbox, 'settle').mockRejectedValueOnce(down).mockRejectedValueOnce(down);
    const { call, say, logger, model } = await startGateway({ backend, script: [down, 'Back'] });
    const refused = await call('/hooks/agent', { message: 'hi' }, SENDER);
    expect([refused.status, await refused.json()]).toEqual([503, { ok: false, error: 'the inbox is unavailable' }]);
    expect(await say('hi')).toMatchObject({ content: 'Back' });
    expect(model.requests).toHaveLength(2);
    expect(logger.errors).toContain('The inbox failed: disk I/O error');
  });

  it('aborts a turn whose claim is lost, and leaves the job to its new holder', async () => {
    const backend = await tempBackend();
    const lease = new AbortController();
    const { claim } = backend.inbox;
    backend.inbox.claim = async (most) => (await claim(most)).map((one) => Object.assign(one, { lost: lease.signal }));
    const { hook, json, model, agent, gateway } = await startGateway({ backend, script: [() => NEVER] });
    const { runId } = await hook(inSession('hi'));
    await eventually(() => expect(model.requests).toHaveLength(1));
    lease.abort();
    await eventually(() => expect(agent.load().running).toBe(0));
    await gateway.stop();
    expect(await json(`/api/runs/${runId}`)).toMatchObject({ status: 'running' });
  });

  it('yields to a burst of requests, but for five seconds at most', () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const burst = new Burst();
    const after = (ms: number, requests: number) => {
      vi.advanceTimersByTime(ms);
      for (let count = 0; count < requests; count++) burst.noteRequest();
      return burst.share(100);
    };
    expect(after(0, 31)).toBe(100);
    expect(Array.from({ length: 7 }, () => after(1000, 32))).toEqual([1, 1, 1, 1, 1, 100, 100]);
    expect([after(2000, 32), after(1, 0), after(51, 0)]).toEqual([1, 0, 100]);
  });

  it('prunes old runs', async () => {
    const { say, call } = await startGateway({ script: ['Hi'], keepMs: 1 });
    const { runId } = await say('hi');
    await eventually(async () => expect((await call(`/api/runs/${runId}`)).status).toBe(404));
  });
});

describe('starting and stopping', () => {
  it('fires gateway_start before the first turn, and gateway_stop after the backlog is drained', async () => {
    const backend = await tempBackend();
    await backend.inbox.add([job('a', '1'), job('a', '2')]);
    const hooks = createHooks();
    const seen: unknown[] = [];
    hooks.on(
      'gateway_start',
      async (event) => void seen.push(await new Promise((resolve) => setTimeout(resolve, 20, event))),
    );
    hooks.on('message_sent', ({ content }) => void seen.push(content));
    hooks.on('gateway_stop', (event) => void seen.push(event));
    const { gateway, port, call } = await startGateway({ backend, hooks, script: ['One', 'Two'], drainMs: 60_000 });
    await Promise.all([gateway.stop('test'), gateway.stop('again')]);
    expect(seen).toEqual([{ port }, 'One', 'Two', { reason: 'test' }]);
    expect((await call('/hooks/agent', { message: 'late' }, SENDER)).status).toBe(503);
    expect((await call('/healthz')).status).toBe(503);
  });

  it('hands back a turn that outlasts the drain, and the next gateway resumes it', async () => {
    const [backend, store] = [await tempBackend(), lastingStore()];
    const script = [() => concat(of({ type: 'text', text: 'Half' } as const), NEVER)];
    const first = await startGateway({ backend, agent: { store }, script });
    const waiting = first.call('/api/messages', { sessionKey: 'a', content: 'hi' });
    await eventually(() => expect(first.model.requests).toHaveLength(1));
    await first.gateway.stop();
    const { runId, status } = await (await waiting).json();
    expect([(await waiting).status, status]).toEqual([202, 'queued']);
    const second = await startGateway({ backend, agent: { store }, script: ['Whole'] });
    expect(await second.settled(runId)).toMatchObject({ content: 'Whole', attempts: 1 });
    expect((await second.agent.history('a')).map(textOf)).toEqual(['hi', 'Whole']);
  });
});

describe('wake and heartbeat', () => {
  it('runs a heartbeat turn with the text now, and posts all but an all-quiet', async () => {
    const channel = await receiver();
    const { json, hooks, model } = await startGateway({
      script: ['HEARTBEAT_OK', 'Look!'],
      channels: { ops: { url: channel.baseUrl } },
    });
    hooks.on('heartbeat_prompt_contribution', ({ sessionKey }) => ({ appendContext: `Beat in ${sessionKey}` }));
    expect(await json('/hooks/wake', { text: 'Disk at 70%' }, SENDER)).toMatchObject({ ok: true, mode: 'now' });
    await json('/hooks/wake', { text: 'Disk at 99%' }, SENDER);
    await eventually(() => expect(channel.requests.map(({ body }) => body.content)).toEqual(['Look!']));
    expect(lastText(model.requests[0]!)).toMatch(/Disk at 70%.*Beat in agent:main:heartbeat/s);
  });

  it('keeps a text for the session’s next turn that succeeds, and for no other', async () => {
    const { json, say, model } = await startGateway({ script: ['Other', new Error('No'), 'Seen', 'Again'] });
    const wake = () => json('/hooks/wake', { text: 'Build is green', mode: 'next-heartbeat' }, SENDER);
    expect([await wake(), await wake()]).toMatchObject([{ eventOutcome: 'queued' }, { eventOutcome: 'coalesced' }]);
    for (const key of ['other', 'agent:main:heartbeat', 'agent:main:heartbeat', 'agent:main:heartbeat'])
      await say('hi', key);
    const held = 'System: Build is green\n\nhi';
    expect(model.requests.map(lastText)).toEqual(['hi', held, held, 'hi']);
  });

  it('gives a waiting text a turn at the next beat, and piles no beats on a slow turn', async () => {
    const backend = await tempBackend();
    await backend.systemEvents.add('ops', 'Build is green');
    const [add, status] = [vi.spyOn(backend.inbox, 'add'), vi.spyOn(backend.inbox, 'status')];
    const heartbeat = { everyMs: 100, prompt: 'Beat', sessionKey: 'ops' };
    const { model } = await startGateway({ backend, script: [() => NEVER], heartbeat });
    await eventually(() => expect(status.mock.calls.length).toBeGreaterThan(2));
    expect(model.requests.map(lastText)).toEqual(['System: Build is green\n\nBeat']);
    expect(add).toHaveBeenCalledTimes(1);
  });

  it('with no interval set, calls the model each half hour only if a text waits', async () => {
    const backend = await tempBackend();
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date'], now: 0 });
    onTestFinished(() => void vi.useRealTimers());
    const jobs = new Jobs(backend, new Notices(undefined), (error) => expect.unreachable(String(error)));
    const add = vi.spyOn(jobs, 'add').mockResolvedValue([]);
    const beating = heartbeats(jobs, () => ({})).subscribe();
    await vi.advanceTimersByTimeAsync(61 * 60_000);
    await backend.systemEvents.add('agent:main:heartbeat', 'Build is green');
    await vi.advanceTimersByTimeAsync(28 * 60_000);
    expect(add).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(2 * 60_000);
    expect(add.mock.calls).toMatchObject([
      [[{ message: { sessionKey: 'agent:main:heartbeat', trigger: 'heartbeat' } }]],
    ]);
    beating.unsubscribe();
  });

  it('runs a beat once, however many gateways there are', async () => {
    const { front, working } = await sharedBackends();
    const adds = [front, working].map(({ inbox }) => vi.spyOn(inbox, 'add'));
    const heartbeat = { everyMs: 100 };
    await Promise.all([
      startGateway({ backend: front, heartbeat }),
      startGateway({ backend: working, heartbeat, script: Array(999).fill('Ok') }),
    ]);
    const runsOf = (add: (typeof adds)[0]) =>
      new Map(add.mock.settledResults.map(({ value }, at) => [add.mock.calls[at]![0][0]!.idempotencyKey, value]));
    await eventually(() => {
      const [one, other] = adds.map(runsOf);
      const common = [...one!.keys()].find((key) => one!.get(key) && other!.get(key));
      expect(one!.get(common)).toHaveLength(1);
      expect(one!.get(common)).toEqual(other!.get(common));
    });
  });

  it('keeps texts in memory by the same rules', async () => {
    const events = memorySystemEvents();
    expect([events.add('a', 'one'), events.add('a', 'one'), events.add('a', 'two')]).toEqual([
      'queued',
      'coalesced',
      'queued',
    ]);
    const [first, second] = await events.waiting('a');
    await events.remove('a', [first!.id]);
    expect([events.waiting('a'), events.waiting('b')]).toEqual([[second], []]);
    for (let at = 1; at < MOST_WAITING; at++) await events.add('a', String(at));
    expect(() => events.add('a', 'more')).toThrow(/100 texts wait/);
  });
});
