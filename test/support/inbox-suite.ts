import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { Backend, ClaimedJob, ExplanationQuery, InboxOptions, Job } from '../../src/gateway/queue/backend.js';
import type { Act, RunExplanation } from '../../src/gateway/queue/explanation.js';
import { FullError, MOST_WAITING } from '../../src/sessions/system-events.js';

/** Makes empty storage, and gives a function that opens it. A test may close a backend and open it again. */
export type OpenStorage = () => Opener | Promise<Opener>;
type Opener = (options?: InboxOptions) => Promise<Backend>;

export const job = (sessionKey: string, content: string, more: Partial<Job> = {}): Job => ({
  runId: crypto.randomUUID(),
  message: { sessionKey, content },
  ...more,
});

const contents = (claims: readonly ClaimedJob[]) => claims.map((claim) => claim.job.message.content).sort();
const REPLIED = { status: 'replied' } as const;
const FAILED = { status: 'failed', code: 'model_failed', reason: 'no' } as const;
const KEEP = { keepFailed: true };
const WAIT = { of: 'model', name: 'a/b', reason: 'Down \0', since: 1000, tries: 1 } as const;
const HOUR = 3_600_000;
const AWKWARD = `a\0b \ud800 '); DROP TABLE jobs; -- 😀`;

/** The cases that every backend passes. */
export function inboxSuite(name: string, open: OpenStorage) {
  async function start(options?: InboxOptions) {
    const opener = await open();
    let backend = await opener(options);
    onTestFinished(() => backend.close());
    const reopen = async () => {
      await backend.close();
      return (backend = await opener(options));
    };
    return { inbox: backend.inbox, events: backend.systemEvents, bookmarks: backend.bookmarks, reopen };
  }

  /** An inbox may take a moment to offer a job that has become free. */
  const next = ({ inbox }: Pick<Backend, 'inbox'>) =>
    vi.waitUntil(async () => (await inbox.claim(1))[0], { timeout: 30_000, interval: 20 });

  it(`${name}: keeps bookmarks, moves them only forward, and prunes those of chats`, async () => {
    const { bookmarks, reopen } = await start();
    const at = 1_700_000_000_000.001;
    for (const bookmark of [{ at: 1 }, { chat: 'null', at: 2 }, { chat: AWKWARD, at }, { chat: AWKWARD, at: 3 }]) {
      await bookmarks.advance(AWKWARD, bookmark);
    }
    const later = (await reopen()).bookmarks;
    expect(await later.list(AWKWARD)).toEqual([{ chat: AWKWARD, at }, { chat: 'null', at: 2 }, { at: 1 }]);
    expect(await later.list('other')).toEqual([]);
    await later.prune(10);
    expect(await later.list(AWKWARD)).toEqual([{ chat: AWKWARD, at }, { at: 1 }]);
  });

  describe(`${name}: explanations`, () => {
    const act = (at: number, more: Partial<Act> = {}): Act => ({
      ...{
        hook: 'before_tool_call',
        pluginId: 'policy',
        outcome: 'vetoed',
        reason: AWKWARD,
        dispatch: 1,
        at,
        times: 1,
      },
      ...more,
    });
    const of = ({ runId, message }: Job, ...acts: Act[]): RunExplanation => ({
      ...{ runId, sessionKey: message.sessionKey, keptWith: runId, acts, omitted: 0 },
    });
    const childOf = (parent: Job, key: string, at: number) => ({
      ...of(job(key, ''), act(at)),
      keptWith: parent.runId,
    });
    const sessions = async (inbox: Backend['inbox'], which: ExplanationQuery['of'] = 'all', limit = 10) =>
      (await inbox.explanations({ of: which, limit })).map(({ sessionKey }) => sessionKey);

    it('adds to one while its run is owed, after it has failed and after a retry, and keeps it', async () => {
      const { inbox, reopen } = await start();
      const one = job(AWKWARD, 'hi');
      await inbox.add([one]);
      await inbox.explain([of(one, act(2))]);
      await inbox.settle(await next({ inbox }), FAILED, KEEP);
      await inbox.explain([of(one, act(1, { pluginId: 'slow' }))]);
      await inbox.retry(one.runId);
      await inbox.explain([of(one, act(3))]);
      await inbox.settle(await next({ inbox }), REPLIED);
      expect(await (await reopen()).inbox.explanations({ of: { runId: one.runId }, limit: 1 })).toEqual([
        {
          ...of(one, act(1, { pluginId: 'slow' }), act(2, { times: 2 })),
          record: expect.objectContaining({ runId: one.runId, status: 'replied' }),
        },
      ]);
    });

    it('lists the newest, a session’s, and those in which a shadow disagrees as things stand', async () => {
      const { inbox } = await start();
      const [a, b, c] = [job('a', ''), job(AWKWARD, ''), job('c', '')];
      await inbox.add([a, b, c]);
      await inbox.explain([of(b, act(2, { shadow: true })), of(c, act(3)), of(a, act(1, { shadow: true }))]);
      expect(await sessions(inbox, 'all', 2)).toEqual(['c', AWKWARD]);
      expect(await sessions(inbox, { sessionKey: AWKWARD })).toEqual([AWKWARD]);
      expect(await sessions(inbox, 'disagreed')).toEqual([AWKWARD, 'a']);
      await inbox.explain([of(b, act(2))]);
      expect(await sessions(inbox, 'disagreed')).toEqual(['a']);
    });

    it('erases them with their runs or their session, and takes none for a run that has gone', async () => {
      const { inbox } = await start();
      const [old, forgotten, idle, single, owed] = ['old', 'forgotten', 'idle', 'two', 'two'].map((key) =>
        job(key, ''),
      );
      await inbox.add([old!]);
      await inbox.settle(await next({ inbox }), REPLIED);
      await inbox.add([forgotten!, idle!, single!, owed!]);
      const gone = [old!, forgotten!, single!].flatMap((one) => [of(one, act(1)), childOf(one, 'child', 1)]);
      await inbox.explain([...gone, of(idle!, act(1)), of(owed!, act(3)), childOf(owed!, 'kept', 2)]);
      await inbox.explain([childOf(owed!, 'alone', 1)]);
      expect(await sessions(inbox)).toHaveLength(10);

      await inbox.prune(Date.now() + HOUR);
      await inbox.forget('forgotten');
      await inbox.forget('two', single!.runId);
      await inbox.forget('alone');
      await inbox.eraseReplies('idle');
      expect(await sessions(inbox)).toEqual(['two', 'kept']);
      await inbox.explain(gone);
      expect(await sessions(inbox)).toEqual(['two', 'kept']);
    });

    it('leaves none behind that is written while its run is forgotten', async () => {
      const { inbox } = await start();
      const jobs = Array.from({ length: 20 }, (_, at) => job(`${at}`, ''));
      await inbox.add(jobs);
      for (const one of jobs) {
        const forgetting = inbox.forget(one.message.sessionKey);
        await Promise.all([forgetting, inbox.explain([of(one, act(1))]), inbox.explain([of(one, act(2))])]);
      }
      expect(await sessions(inbox)).toEqual([]);
    });
  });

  describe(`${name}: the inbox`, () => {
    it('gives out the oldest job of each session, and no second one', async () => {
      const { inbox } = await start();
      await inbox.add([job('a', 'a1'), job('a', 'a2'), job('b', 'b1')]);
      const claims = await inbox.claim(10);
      expect(contents(claims)).toEqual(['a1', 'b1']);
      expect(await inbox.claim(10)).toEqual([]);
      await inbox.settle(
        claims.find((claim) => claim.job.message.sessionKey === 'a')!,
        REPLIED,
      );
      expect(contents([await next({ inbox })])).toEqual(['a2']);
    });

    it('gives out no more than was asked for, and no job twice', async () => {
      const { inbox } = await start();
      await inbox.add(['a', 'b', 'c'].map((key) => job(key, key)));
      const first = await inbox.claim(2);
      expect(first).toHaveLength(2);
      const rest = await Promise.all([inbox.claim(2), inbox.claim(2)]);
      expect(contents([...first, ...rest.flat()])).toEqual(['a', 'b', 'c']);
    });

    it('keeps the order of a batch, and of the batches', async () => {
      const { inbox } = await start();
      const texts = Array.from({ length: 12 }, (_, at) => String(at));
      await inbox.add(texts.slice(0, 8).map((text) => job('a', text)));
      await inbox.add(texts.slice(8).map((text) => job('a', text)));
      for (const text of texts) {
        const claim = await next({ inbox });
        expect(claim.job.message.content).toBe(text);
        await inbox.settle(claim, REPLIED);
      }
    });

    it('follows a run from queued to its end', async () => {
      const { inbox } = await start();
      const given = job('a', 'hello');
      const { runId } = given;
      expect(await inbox.add([given])).toEqual([runId]);
      expect(await inbox.status(runId)).toMatchObject({ runId, sessionKey: 'a', status: 'queued', attempts: 0 });
      const claim = await next({ inbox });
      expect(await inbox.status(runId)).toMatchObject({ status: 'running', attempts: 1 });
      expect(await inbox.settle(claim, { status: 'replied', content: 'hi', delivered: true })).toBe(true);
      expect(await inbox.status(runId)).toEqual({
        runId,
        sessionKey: 'a',
        status: 'replied',
        content: 'hi',
        delivered: true,
        attempts: 1,
        acceptedAt: expect.any(Number),
        settledAt: expect.any(Number),
      });
      expect(await inbox.status(AWKWARD)).toBeUndefined();
    });

    it('goes on with a session after a failure', async () => {
      const { inbox } = await start();
      await inbox.add([job('a', '1'), job('a', '2')]);
      await inbox.settle(await next({ inbox }), { status: 'failed', reason: 'no' });
      expect(contents([await next({ inbox })])).toEqual(['2']);
    });

    it('puts a released job back at the head, and refuses its old claim', async () => {
      const { inbox } = await start();
      await inbox.add([job('a', '1'), job('a', '2')]);
      const stale = await next({ inbox });
      await inbox.release(stale);
      const again = await next({ inbox });
      expect(again).toMatchObject({ job: stale.job, attempt: 1 });
      expect(await inbox.settle(stale, { status: 'failed' })).toBe(false);
      expect(await inbox.claim(10)).toEqual([]);
      expect(await inbox.settle(again, REPLIED)).toBe(true);
      expect(await inbox.settle(again, { status: 'failed' })).toBe(false);
      expect(await inbox.status(again.job.runId)).toMatchObject(REPLIED);
    });

    it('stores one job for one idempotency key: in a batch, at once, after its end and after a restart', async () => {
      const { inbox, reopen } = await start();
      const keyed = () => job('a', 'once', { idempotencyKey: 'k' });
      const answers = await Promise.all([inbox.add([keyed(), keyed()]), inbox.add([keyed()]), inbox.add([keyed()])]);
      const claim = await next({ inbox });
      expect(answers.flat()).toEqual(Array(4).fill(claim.job.runId));
      await inbox.settle(claim, REPLIED);
      const later = (await reopen()).inbox;
      expect(await later.add([keyed()])).toEqual([claim.job.runId]);
      expect(await later.claim(10)).toEqual([]);
    });

    it('takes a job as a repeat of the one that has its earlier key, also if that has failed', async () => {
      const { inbox } = await start();
      const keyed = (idempotencyKey: string, earlierKey: string) => job('a', 'a', { idempotencyKey, earlierKey });
      const [first] = await inbox.add([keyed('k1', 'k0')]);
      expect(await inbox.add([keyed('k2', 'k1')])).toEqual([first]);
      await inbox.settle(await next({ inbox }), { status: 'failed' });
      expect(await Promise.all([inbox.add([keyed('k2', 'k1')]), inbox.add([keyed('k1', 'k0')])])).toEqual([
        [first],
        [first],
      ]);
      const later = keyed('k3', 'k2');
      expect(await inbox.add([later])).toEqual([later.runId]);
    });

    it('refuses a batch that does not fit, whole, and still answers a repeat', async () => {
      const { inbox } = await start({ maxJobs: 2 });
      const first = job('a', 'a', { idempotencyKey: 'k' });
      await inbox.add([first]);
      const refused = [job('b', 'b', { idempotencyKey: 'b' }), job('c', 'c')];
      await expect(inbox.add(refused)).rejects.toBeInstanceOf(FullError);
      expect(await inbox.status(refused[0]!.runId)).toBeUndefined();
      const retried = job('b', 'b', { idempotencyKey: 'b' });
      expect(await inbox.add([retried])).toEqual([retried.runId]);
      expect(await inbox.add([job('a', 'a', { idempotencyKey: 'k' })])).toEqual([first.runId]);
      await expect(inbox.add([job('c', 'c')])).rejects.toBeInstanceOf(FullError);
      await inbox.settle(await next({ inbox }), REPLIED);
      expect(await inbox.add([job('c', 'c')])).toHaveLength(1);
    });

    it('takes the answer to an approval although it is full', async () => {
      const { inbox } = await start({ maxJobs: 1 });
      await inbox.add([job('a', 'a')]);
      const answer = job('b', 'b', { answer: { id: '1', decision: 'deny', at: 0 } });
      expect(await inbox.add([answer])).toEqual([answer.runId]);
      await expect(inbox.add([job('c', 'c')])).rejects.toBeInstanceOf(FullError);
    });

    it('prunes settled runs with their keys, and nothing else', async () => {
      const { inbox } = await start();
      const [done, owed] = [job('a', '1', { idempotencyKey: 'k' }), job('a', '2')];
      await inbox.add([done, owed]);
      await inbox.settle(await next({ inbox }), REPLIED);
      await inbox.prune(Date.now() - 3_600_000);
      expect(await inbox.status(done.runId)).toMatchObject(REPLIED);
      await inbox.prune(Date.now() + 3_600_000);
      expect(await inbox.status(done.runId)).toBeUndefined();
      expect(await inbox.status(owed.runId)).toMatchObject({ status: 'queued' });
      const repeat = job('b', '1', { idempotencyKey: 'k' });
      expect(await inbox.add([repeat])).toEqual([repeat.runId]);
    });

    it('keeps any text whole, across a restart', async () => {
      const { inbox, reopen } = await start();
      const given = job(AWKWARD, AWKWARD, { idempotencyKey: AWKWARD, timeoutMs: 5, watch: 'text' });
      await inbox.add([given]);
      const later = await reopen();
      const claim = await next(later);
      expect(claim.job).toEqual(given);
      await later.inbox.settle(claim, { status: 'replied', content: AWKWARD });
      expect(await later.inbox.status(given.runId)).toMatchObject({ sessionKey: AWKWARD, content: AWKWARD });
    });

    it('tells apart sessions that differ only after a NUL, or in a lone surrogate', async () => {
      const { inbox } = await start();
      await inbox.add(['a\0b', 'a\0c', '\ud800', '\ud801'].map((key) => job(key, key)));
      expect(await inbox.claim(10)).toHaveLength(4);
    });
  });

  describe(`${name}: failed jobs`, () => {
    it('runs one again when its key is redelivered: once, last in its first session, under its own id', async () => {
      const { inbox } = await start();
      const first = job('a', 'first', { idempotencyKey: 'k' });
      await inbox.add([first, job('a', 'later')]);
      const stale = await next({ inbox });
      await inbox.settle(stale, FAILED);
      const { acceptedAt } = (await inbox.status(first.runId))!;
      expect(stale).toMatchObject({ acceptedAt, requeued: false });
      const again = () => job('elsewhere', 'again', { idempotencyKey: 'k' });
      const answers = await Promise.all([inbox.add([again(), again()]), inbox.add([again()])]);
      expect(answers.flat()).toEqual(Array(3).fill(first.runId));
      const { runId } = first;
      expect(await inbox.status(runId)).toEqual({ runId, sessionKey: 'a', status: 'queued', attempts: 0, acceptedAt });
      const later = await inbox.claim(10);
      expect(contents(later)).toEqual(['later']);
      await inbox.settle(later[0]!, REPLIED);
      const claim = await next({ inbox });
      expect(claim).toMatchObject({
        attempt: 1,
        acceptedAt,
        requeued: true,
        job: { runId, message: { sessionKey: 'a', content: 'again' } },
      });
      expect(await inbox.settle(stale, FAILED)).toBe(false);
      await inbox.settle(claim, REPLIED);
      expect(await inbox.add([again()])).toEqual([runId]);
      expect(await inbox.claim(10)).toEqual([]);
    });

    it('retries one whose message was kept, across a restart, and says why it cannot retry another', async () => {
      const { inbox, reopen } = await start();
      const kept = job(AWKWARD, AWKWARD, { idempotencyKey: 'k', watch: 'end' });
      const [erased, fine, owed] = [job('b', 'b'), job('c', 'c'), job('d', 'd')];
      for (const [one, ending, options] of [
        [kept, FAILED, KEEP],
        [erased, FAILED, {}],
        [fine, REPLIED, KEEP],
      ] as const) {
        await inbox.add([one]);
        await inbox.settle(await next({ inbox }), ending, options);
      }
      const later = (await reopen()).inbox;
      expect(await later.status(kept.runId)).toMatchObject({ ...FAILED, retryable: true });
      expect(await later.status(erased.runId)).toMatchObject({ retryable: false });
      expect(await later.status(fine.runId)).not.toHaveProperty('retryable');
      expect((await Promise.all([later.retry(kept.runId), later.retry(kept.runId)])).sort()).toEqual([
        'not_failed',
        'queued',
      ]);
      expect(await next({ inbox: later })).toMatchObject({
        acceptedAt: expect.any(Number),
        job: { runId: kept.runId, message: kept.message },
      });
      expect(await later.add([job('a', 'a', { idempotencyKey: 'k' }), owed])).toEqual([kept.runId, owed.runId]);
      const ids = [erased.runId, fine.runId, owed.runId, AWKWARD];
      expect(await Promise.all(ids.map((id) => later.retry(id)))).toEqual([
        'erased',
        'not_failed',
        'not_failed',
        'unknown',
      ]);
    });

    it('leaves one failed while the inbox is full', async () => {
      const { inbox } = await start({ maxJobs: 1 });
      const first = job('a', 'a', { idempotencyKey: 'k' });
      await inbox.add([first]);
      await inbox.settle(await next({ inbox }), FAILED, KEEP);
      await inbox.add([job('b', 'b')]);
      await expect(inbox.retry(first.runId)).rejects.toBeInstanceOf(FullError);
      await expect(inbox.add([job('a', 'a', { idempotencyKey: 'k' })])).rejects.toBeInstanceOf(FullError);
      expect(await inbox.status(first.runId)).toMatchObject({ status: 'failed', retryable: true });
    });

    it('lists runs a page at a time, and one that fails again keeps its place', async () => {
      const { inbox } = await start();
      const jobs = [AWKWARD, 'b', AWKWARD, 'b', AWKWARD].map((key, at) => job(key, String(at)));
      await inbox.add(jobs);
      const pages = async (status: 'failed' | 'owed', sessionKey?: string) => {
        const seen = [];
        let after: string | undefined;
        do {
          const page = await inbox.list({ status, sessionKey, after, limit: 2 });
          seen.push(page.runs.map((run) => jobs.findIndex(({ runId }) => runId === run.runId)));
          after = page.next;
        } while (after !== undefined);
        return seen;
      };
      expect(await pages('owed')).toEqual([[0, 1], [2, 3], [4]]);
      expect(await pages('owed', 'b')).toEqual([[1, 3]]);
      expect(await pages('failed')).toEqual([[]]);
      for (let left = 5; left > 0; left--) {
        const claim = await next({ inbox });
        await inbox.settle(claim, claim.job.message.content === '3' ? REPLIED : FAILED, KEEP);
      }
      await inbox.retry(jobs[0]!.runId);
      expect(await pages('owed')).toEqual([[0]]);
      await inbox.settle(await next({ inbox }), FAILED, KEEP);
      expect(await pages('failed')).toEqual([
        [0, 1],
        [2, 4],
      ]);
      expect(await pages('failed', AWKWARD)).toEqual([[0, 2], [4]]);
      expect((await inbox.list({ status: 'failed', limit: 1 })).runs).toEqual([await inbox.status(jobs[0]!.runId)]);
      expect((await inbox.list({ status: 'failed', after: AWKWARD, limit: 9 })).runs).toHaveLength(4);
    });

    it('forgets a session’s jobs, records and keys, and ends the claim on one', async () => {
      const { inbox } = await start({ maxJobs: 4 });
      const [mine, other] = ['a', 'b'].map((end) => AWKWARD.repeat(200) + end) as [string, string];
      const jobs = [job(mine, '1', { idempotencyKey: 'k' }), job(mine, '2'), job(mine, '3')];
      await inbox.add(jobs);
      await inbox.settle(await next({ inbox }), FAILED, KEEP);
      const claim = await next({ inbox });
      await inbox.add([job(other, 'other')]);
      expect(await inbox.forget(mine)).toBe(3);
      expect(claim.lost?.aborted).toBe(true);
      const fresh = [job(mine, 'new', { idempotencyKey: 'k' }), job('c', 'c'), job('d', 'd')];
      expect(await inbox.add(fresh)).toEqual(fresh.map(({ runId }) => runId));
      expect(await inbox.settle(claim, REPLIED)).toBe(false);
      for (const { runId } of jobs) expect(await inbox.status(runId)).toBeUndefined();
      expect(contents(await inbox.claim(10))).toEqual(['c', 'd', 'new', 'other']);
    });

    it('forgets one run of a session, and gives out the rest in order', async () => {
      const { inbox } = await start();
      const [one, two, three, four] = [job('a', '1'), job('a', '2'), job('a', '3'), job('a', '4')];
      await inbox.add([one, two, three, four]);
      const claim = await next({ inbox });
      expect([await inbox.forget('b', two.runId), await inbox.forget('a', two.runId)]).toEqual([0, 1]);
      expect([claim.lost?.aborted, await inbox.claim(10)]).toEqual([false, []]);
      expect(await inbox.forget('a', one.runId)).toBe(1);
      expect(claim.lost?.aborted).toBe(true);
      expect(contents(await inbox.claim(10))).toEqual(['3']);
    });
  });

  describe(`${name}: jobs that wait`, () => {
    it('holds a postponed job and its session, across a restart, while others go on', async () => {
      const { inbox, reopen } = await start();
      const first = job('a', '1');
      await inbox.add([first, job('a', '2')]);
      await inbox.postpone(await next({ inbox }), { pauseMs: HOUR, wait: WAIT });
      const later = (await reopen()).inbox;
      await later.add([job('b', 'b')]);
      expect(contents(await later.claim(10))).toEqual(['b']);
      const record = (await later.status(first.runId))!;
      expect(record).toMatchObject({ status: 'queued', attempts: 0, waiting: WAIT });
      expect(Math.round((record.waiting!.until - record.acceptedAt) / HOUR)).toBe(1);
      expect(await later.backlog()).toEqual({ queued: 1, running: 1, waiting: 1, oldestAcceptedAt: record.acceptedAt });
    });

    it('gives it out first when its pause is over, with its past and at no cost', async () => {
      const { inbox } = await start();
      await inbox.add([job('a', '1'), job('a', '2')]);
      const stale = await next({ inbox });
      await inbox.postpone(stale, { pauseMs: 30.5, wait: WAIT, gate: 'g' });
      const again = await next({ inbox });
      expect(again).toMatchObject({
        job: stale.job,
        attempt: 1,
        wait: WAIT,
        requeued: false,
        diedAlone: false,
      });
      expect(await inbox.gates()).toEqual([]);
      await inbox.postpone(stale, { pauseMs: HOUR, wait: WAIT });
      expect(await inbox.status(stale.job.runId)).not.toHaveProperty('waiting');
      await inbox.release(again);
      expect(await next({ inbox })).toMatchObject({ job: stale.job, wait: WAIT });
    });

    it('wakes the jobs behind one gate, those with the fewest tries first', async () => {
      const { inbox } = await start();
      await inbox.add(['2', '0', '1', '3'].map((key) => job(key, key)));
      for (const claim of await inbox.claim(10)) {
        const tries = Number(claim.job.message.content);
        await inbox.postpone(claim, { pauseMs: HOUR, wait: { ...WAIT, tries }, gate: tries < 3 ? AWKWARD : 'other' });
      }
      expect([...(await inbox.gates())].sort()).toEqual([AWKWARD, 'other']);
      await inbox.wake(AWKWARD, 1);
      expect(await inbox.claim(10)).toMatchObject([{ wait: { tries: 0 }, requeued: false }]);
      await inbox.wake(AWKWARD, 1000);
      expect(contents(await inbox.claim(10))).toEqual(['1', '2']);
      expect(await inbox.gates()).toEqual(['other']);
    });

    it('erases the replies of the turns that ran in a session, and no others', async () => {
      const { inbox } = await start();
      const spawned = { parent: { sessionKey: AWKWARD } };
      const jobs = [job(AWKWARD, '1'), job(AWKWARD, '2', { isolated: true }), job('child', '3', { spawned })];
      for (const one of jobs) {
        await inbox.add([one]);
        await inbox.settle(await next({ inbox }), { status: 'replied', content: AWKWARD, reason: 'why', data: [1] });
      }
      const records = () => Promise.all(jobs.map(({ runId }) => inbox.status(runId)));
      const [own, isolated, child] = await records();
      const erased = { content: undefined, reason: undefined, data: undefined, replyErased: true };
      expect(await inbox.linkedTo(AWKWARD)).toEqual([child]);
      await inbox.eraseReplies(AWKWARD);
      await inbox.eraseReplies(AWKWARD);
      expect(await records()).toEqual([{ ...own, ...erased }, isolated, child]);
      await inbox.eraseReplies(isolated!.ownSession!);
      expect((await records()).slice(1)).toEqual([{ ...isolated, ...erased }, child]);
    });

    it('stops a job that waits, and no webhook that is only queued or is running', async () => {
      const { inbox } = await start();
      const [first, aborted] = [job('a', '1'), { status: 'aborted' } as const];
      await inbox.add([first, job('a', '2')]);
      expect(await inbox.stopQueued('a', aborted)).toEqual({ runIds: [], running: false });
      await inbox.postpone(await next({ inbox }), { pauseMs: 1, wait: WAIT });
      const claim = await next({ inbox });
      expect(await inbox.stopQueued('a', aborted)).toEqual({ runIds: [], running: true });
      await inbox.postpone(claim, { pauseMs: HOUR, wait: WAIT, gate: 'g' });
      expect(await inbox.stopQueued('a', aborted)).toEqual({ runIds: [first.runId], running: false });
      expect(await inbox.status(first.runId)).toMatchObject(aborted);
      expect(await inbox.gates()).toEqual([]);
      expect(contents(await inbox.claim(10))).toEqual(['2']);
    });
  });

  describe(`${name}: system events`, () => {
    it('keeps texts in order until they are removed, and coalesces a repeat of the last', async () => {
      const { events, reopen } = await start();
      const outcomes = [];
      for (const text of ['one', 'one', AWKWARD, 'one']) outcomes.push(await events.add(AWKWARD, text));
      expect(outcomes).toEqual(['queued', 'coalesced', 'queued', 'queued']);
      const later = (await reopen()).systemEvents;
      const waiting = await later.waiting(AWKWARD);
      expect(waiting.map(({ text }) => text)).toEqual(['one', AWKWARD, 'one']);
      expect(await later.waiting('other')).toEqual([]);
      await later.remove(AWKWARD, [waiting[0]!.id, waiting[2]!.id]);
      expect(await later.waiting(AWKWARD)).toEqual([waiting[1]]);
      await later.remove(AWKWARD, [waiting[1]!.id]);
      expect(await later.waiting(AWKWARD)).toEqual([]);
    });

    it('keeps a repeat that came while a turn was reading the first', async () => {
      const { events } = await start();
      await events.add('a', 'ping');
      const read = await events.waiting('a');
      await events.add('a', 'ping');
      await events.remove('a', [read[0]!.id]);
      expect(await events.waiting('a')).toMatchObject([{ text: 'ping' }]);
    });

    it('refuses a text past the limit, and drops none', async () => {
      const { events } = await start();
      for (let at = 0; at < MOST_WAITING; at++) await events.add('a', String(at));
      await expect(events.add('a', 'more')).rejects.toBeInstanceOf(FullError);
      expect((await events.waiting('a'))[0]!.text).toBe('0');
    });
  });
}
