import { Subject, throwError } from 'rxjs';
import { mapText, memoryStore, textOf } from 'turnstream';
import { scriptedModel } from 'turnstream/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { skip } from '../support/agent-on-store-suite.js';
import { brief, calling, expectValid, rig, settled, slowStore, throwing } from './rig.js';

const failing = (fields: object) => Object.assign(new Error('No'), fields);

describe('a job that fails', () => {
  async function faultOf(script: any, options = {}) {
    const t = rig(script, options);
    const willRetry = vi.fn(() => true);
    expect(await t.send('Hello', { channel: 'mail' }, { job: { willRetry } })).toMatchObject({ status: 'failed' });
    return { faults: willRetry.mock.calls.flat(), notices: t.deliveries.length };
  }

  it.each([
    { statusCode: 503 },
    { status: 429 },
    { statusCode: 401 },
    { cause: { code: 'ECONNREFUSED' } },
    { name: 'TimeoutError' },
  ])('by a model that may come back sends no notice: %j', async (fields) => {
    expect(await faultOf([failing(fields)])).toEqual({
      faults: [{ of: 'model', name: 'default/default' }],
      notices: 0,
    });
  });

  it.each([{ statusCode: 404 }, { statusCode: 400 }, {}])('for good sends the notice: %j', async (fields) => {
    expect(await faultOf(() => throwError(() => failing(fields)))).toEqual({ faults: [], notices: 1 });
  });

  it.each(['open', 'append', 'release'])('by the store is a fault: %s', async (when) => {
    const store = slowStore((operation) => operation === when && throwing()());
    expect((await faultOf(['Hi'], { store })).faults).toEqual([{ of: 'store' }]);
  });

  it('by a write that aborts it, as a lost lease does, ends as aborted, so that its queue can resume it', async () => {
    const lost = new AbortController();
    const store = slowStore((operation) => operation === 'append' && (lost.abort(), throwing()()));
    const t = rig(['Hi'], { store });
    const outcome = await t.send('Hello', {}, { signal: lost.signal, job: { willRetry: () => true } });
    expect(outcome).toMatchObject({ status: 'aborted', code: 'aborted' });
  });

  it('by a channel is a fault, unless the channel says that it is final', async () => {
    const refusing = (fields) => ({ deliver: () => Promise.reject(failing(fields)) });
    expect((await faultOf(['Hi'], refusing({ retryAfterMs: 9 }))).faults).toEqual([
      { of: 'channel', name: 'mail', retryAfterMs: 9 },
    ]);
    expect((await faultOf(['Hi'], refusing({ passing: false }))).faults).toEqual([]);
  });

  it('sends the notice once it is given up', async () => {
    const t = rig([failing({ statusCode: 503 })]);
    await t.send('Hello', {}, { job: { willRetry: () => false } });
    expect(t.deliveries).toMatchObject([{ kind: 'notice' }]);
  });
});

describe('a turn that is run again after later ones', () => {
  it('goes on from its own messages, and the model is sent them once', async () => {
    const t = rig([calling('echo'), new Error('Down'), 'Two', new Error('Down'), 'Three', 'Done']);
    await t.send('One', {}, { runId: 'job' });
    await t.send('Second');
    await t.send('One', {}, { runId: 'job' });
    await t.send('Third');
    expect(await t.send('One', {}, { runId: 'job' })).toMatchObject({ content: 'Done' });
    expect(t.model.requests.at(-1).messages.map(textOf)).toEqual([
      'Second',
      'Two',
      'Third',
      'Three',
      'One',
      '',
      'echoed',
    ]);
    expect(t.ran).toHaveLength(1);
  });

  it.each([undefined, { again: true }])('repeats no call behind a summary, with the job %j', async (job) => {
    const t = rig([calling('echo'), new Error('Down'), ...Array.from({ length: 9 }, () => 'Words '.repeat(50))]);
    await t.send('One', {}, { runId: 'job' });
    for (let turn = 0; turn < 6; turn++) await t.send('More');
    await t.agent.compact('s');
    expect(brief(await t.agent.history('s'))).not.toContain('user: One');
    expect(await t.send('One', {}, { runId: 'job', job })).toMatchObject({ status: 'replied' });
    expect(t.model.requests.at(-1).messages.slice(-3).map(textOf)).toEqual(['One', '', 'echoed']);
  });

  it('sends its stored reply with no model call', async () => {
    const deliver = vi.fn().mockRejectedValueOnce(new Error('Down'));
    const t = rig(['First', 'Second'], { deliver });
    await t.send('One', {}, { runId: 'job' });
    await t.send('Two');
    expect(await t.send('One', {}, { runId: 'job' })).toMatchObject({ content: 'First' });
    expect(brief(await t.agent.history('s', { shown: true }))).toEqual([
      'user: One',
      'user: Two',
      'assistant: Second',
      'assistant: First',
    ]);
  });

  it.each([0, 1, 2])('repeats no call if it dies after moving %i of its messages', async (moves) => {
    let left = Infinity;
    const store = slowStore((_operation, entry) => entry?.moved !== undefined && left-- <= 0 && throwing()());
    const t = rig([calling('echo'), new Error('Down'), 'Two', 'Three', 'Done'], { store });
    await t.send('One', {}, { runId: 'job' });
    await t.send('Second');
    left = moves;
    expect(await t.send('One', {}, { runId: 'job' })).toMatchObject({ code: 'store_failed' });
    left = Infinity;
    await t.send('Third');
    await t.send('One', {}, { runId: 'job' });
    expect(t.model.requests.at(-1).messages.map(textOf)).toEqual([
      'Second',
      'Two',
      'Third',
      'Three',
      'One',
      '',
      'echoed',
    ]);
  });

  it('leaves a message that had steered another turn to that turn', async () => {
    const slow = new Subject<any>();
    const t = rig([slow, calling('echo'), new Error('Down')]);
    const both = [t.send('One', {}, { runId: 'host' }), t.send('And', { whenBusy: 'steer' }, { runId: 'guest' })];
    slow.next({ type: 'toolCall', id: 'c', name: 'nope', arguments: {} });
    slow.next({ type: 'finish', stopReason: 'toolUse' });
    await Promise.all(both);
    expect(await t.send('And', {}, { runId: 'guest' })).toMatchObject({ code: 'joined' });
    expect(t.ran).toHaveLength(1);
  });

  it('does not make a busy session look idle', async () => {
    onTestFinished(() => void vi.useRealTimers());
    const t = rig(['One', 'Two', 'Three', 'Four'], { idleResetMs: 100_000 });
    await t.send('First', {}, { runId: 'job' });
    for (const content of ['Second', 'Third']) await (skip(60_000), t.send(content));
    await t.send('First', {}, { runId: 'job' });
    await t.send('Fourth');
    expect(t.told('session_reset')).toEqual([]);
  });

  it('is refused after a reset, but not after its own', async () => {
    const t = rig(['Old', new Error('Down'), 'Fresh', calling('echo'), new Error('Down')]);
    const again = (runId: string) => ({ runId, job: { acceptedAt: Date.now() - 1000, again: true } });
    await t.send();
    const fresh = ['/new Hello', { commandAuthorized: true }] as const;
    await t.send(...fresh, { runId: 'own' });
    expect(await t.send(...fresh, again('own'))).toMatchObject({ content: 'Fresh' });

    await t.send('One', {}, { runId: 'job' });
    await t.agent.reset('s');
    expect(await t.send('One', {}, again('job'))).toMatchObject({ status: 'rejected', code: 'session_reset' });
    expect(t.ran).toHaveLength(1);
  });
});

describe('a background subagent', () => {
  const SPAWN = calling('sessions_spawn', { task: 'Count', label: 'Sum', background: true });

  function family(child: any[], options = {}) {
    const models = { Hello: scriptedModel([SPAWN, 'Started', 'Next']), Count: scriptedModel(child) };
    const t = rig((request, call) => models[textOf(request.messages[0])](request, call), {
      subagents: true,
      ...options,
    });
    return { ...t, models };
  }

  it.each([true, false])(
    'reaches its parent’s next turn as a screened result, if asked to: %s',
    async (resultToParent) => {
      const t = family(['Three'], { subagents: { resultToParent } });
      t.hooks.on('before_tool_result', ({ message }) => ({ message: mapText(message, (text) => `<${text}>`) }));
      await t.send();
      await settled();
      await t.send('And?');
      const { messages } = t.models.Hello.requests.at(-1);
      expect(brief(messages).filter((line) => line.includes('Three'))).toEqual(
        resultToParent ? ['toolResult: <Three>'] : [],
      );
      expectValid(messages);
      expect(brief(await t.agent.history('s', { shown: true }))).toContain('assistant: Sum: Three');
    },
  );

  async function queued(options = {}) {
    const store = memoryStore();
    const jobs = [];
    const parent = family([], { store });
    await parent.send('Hello', { from: 'ada' }, { job: { spawn: async (job) => jobs.push(JSON.stringify(job)) } });
    const { runId, message, spawned } = JSON.parse(jobs[0]);
    const later = family([failing({ statusCode: 503 }), 'Three'], {
      store,
      subagents: { resultToParent: true },
      ...options,
    });
    const run = () => later.agent.send(message, { runId, job: { spawned, willRetry: () => true } });
    return { parent, later, run };
  }

  it('is a job for a queue, which another process runs until its result is out', async () => {
    const deliver = vi.fn().mockRejectedValueOnce(new Error('Down'));
    const { parent, later, run } = await queued({ deliver });
    const ends = later.watch('subagent_ended');
    expect(parent.models.Count.requests).toEqual([]);
    expect([(await run()).code, (await run()).code, (await run()).status]).toEqual([
      'model_failed',
      'delivery_failed',
      'replied',
    ]);
    await later.agent.close();
    expect(deliver.mock.calls.map(([{ to, content }]) => `${to} ${content}`)).toEqual([
      'ada Sum: Three',
      'ada Sum: Three',
    ]);
    expect(later.models.Count.requests).toHaveLength(2);
    expect(later.results().filter((text) => text === 'Three')).toHaveLength(1);
    expect(ends).toMatchObject([{ event: { outcome: 'ok' }, ctx: { sessionKey: 's', senderId: 'ada' } }]);
  });

  it('writes nothing into a parent that was reset since', async () => {
    const { later, run } = await queued();
    await run();
    await later.agent.reset('s');
    await run();
    expect(later.stored()).toEqual([]);
  });
});

it.each([
  [{ spawned: { runId: 'child' } }, /job\.spawned.*Give back what job\.spawn was handed/],
  [{ answer: { id: '1', decision: 'allow', at: 0 } }, /job\.answer\.decision/],
])('refuses the job %j, and names what is wrong', async (job, why) => {
  await expect(rig().send('Hello', {}, { job } as never)).rejects.toThrow(why);
});
