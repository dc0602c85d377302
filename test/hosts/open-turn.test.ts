// What only a host of another kind asks of the core.
import { EMPTY, lastValueFrom, map, of, Subject, toArray } from 'rxjs';
import { createHooks, textOf } from 'turnstream';
import { guardActivity, openTurn } from 'turnstream/guard';
import { marbles } from 'turnstream/testing';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../support/logger.js';

const call = { toolName: 'refund', toolCallId: 'c1', params: { cents: 500 } };
const messages = [{ role: 'user', content: 'Hi', timestamp: 0 }] as const;

function host() {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const on = (point, answer?, options?) => {
    const handler = vi.fn(typeof answer === 'function' ? answer : () => answer);
    hooks.on(point, handler, options);
    return handler;
  };
  return { hooks, logger, on, open: (more = {}) => openTurn(hooks, { sessionKey: 's', ...more }) };
}

describe('a verdict', () => {
  it('that asks is plain data, has no arguments to run with, and is the same when asked again', async () => {
    const t = host();
    const guard = t.on('before_tool_call', { requireApproval: { title: 'Refund?' } });
    const turn = t.open();
    const verdict = await turn.judge(call);
    expect(verdict).toEqual({
      action: 'ask',
      requests: [expect.objectContaining({ title: 'Refund?', params: call.params })],
    });
    expect(JSON.parse(JSON.stringify(verdict))).toEqual(await turn.judge({ ...call }));
    expect(guard).toHaveBeenCalledOnce();
  });

  it('is new for other arguments, for a call that has run, and in the next step', async () => {
    const t = host();
    const guard = t.on('before_tool_call');
    const turn = t.open();
    await turn.judge(call);
    await turn.judge({ ...call, params: { cents: 9 } });
    await turn.screen(call, 'Paid');
    await turn.judge(call);
    await turn.modelCall({ messages });
    await turn.judge(call);
    expect(guard).toHaveBeenCalledTimes(4);
  });

  it('comes on virtual time', () =>
    marbles(({ cold, expectObservable }) => {
      const t = host();
      t.on('before_tool_call', () => cold('--a', { a: { block: true, blockReason: 'No' } }));
      expectObservable(t.open().judge(call)).toBe('--(v|)', { v: { action: 'deny', reason: 'No' } });
    }));

  it('does not stand in for the schema or the own approval of the tool that then runs', async () => {
    const t = host();
    const execute = vi.fn();
    const tool = { description: '', parameters: z.object({ cents: z.int().max(100) }), needsApproval: true, execute };
    const turn = t.open();
    for (const [cents, status] of [
      [500, 'error'],
      [50, 'denied'],
    ]) {
      const one = { ...call, params: { cents } };
      expect((await turn.judge(one)).action).toBe('allow');
      expect((await turn.runTool(one, tool)).status).toBe(status);
    }
    expect(execute).not.toHaveBeenCalled();
  });
});

describe('like calls', () => {
  it('without an id share no verdict, and cannot be screened', async () => {
    const t = host();
    t.on('before_tool_call', { requireApproval: { title: 'Refund?' } });
    const answers = ['allow-once', 'deny'];
    const turn = t.open({ approve: () => answers.shift() });
    const nameless = { ...call, toolCallId: undefined };
    const verdicts = await Promise.all([turn.judge(nameless), turn.judge(nameless)]);
    expect(verdicts.map(({ action }) => action)).toEqual(['allow', 'deny']);
    await expect(lastValueFrom(turn.screen(nameless, 'Paid'))).rejects.toThrow('turn.screen needs the toolCallId');
  });

  it('that are judged and run at once ask a person once', async () => {
    const t = host();
    t.on('before_tool_call', { requireApproval: { title: 'Refund?' } });
    const approve = vi.fn(async () => 'allow-once');
    const turn = t.open({ approve });
    const [, { status }] = await Promise.all([turn.judge(call), turn.runTool(call, () => 'Paid')]);
    expect([status, approve.mock.calls.length]).toEqual(['ok', 1]);
  });
});

describe('a tool does not run', () => {
  it('with a default of its schema that a final guard would have stopped', async () => {
    const t = host();
    t.on('before_tool_call', ({ params }) => ({ block: params.branch === 'main' }), { final: true });
    const execute = vi.fn();
    const [turn, push] = [t.open(), { ...call, params: {} }];
    await turn.judge(push);
    const parameters = z.object({ branch: z.string().default('main') });
    expect((await turn.runTool(push, { description: '', parameters, execute })).status).toBe('blocked');
    expect(execute).not.toHaveBeenCalled();
  });

  it('with no arguments in place of those that could not be read', async () => {
    const turn = host().open();
    const started: any = await turn.modelCall({ messages });
    started.read({ type: 'toolCall', id: 'c1', name: 'refund', arguments: '{"only":"tmp' });
    const [{ arguments: params }] = started.end({ stopReason: 'toolUse' }).content;
    expect(await turn.judge({ ...call, params })).toEqual({ action: 'deny', reason: expect.stringContaining('JSON') });
    expect((await turn.runTool({ ...call, params }, () => 'Gone')).status).toBe('error');
  });

  it('before a guard that takes tools away was asked', async () => {
    const t = host();
    t.on('before_prompt_build', { toolsAllow: [] }, { onError: 'block' });
    await expect(lastValueFrom(t.open().judge(call))).rejects.toThrow('before the turn was admitted');
  });
});

describe('screen', () => {
  it('knows a call whose tool has called the model meanwhile', async () => {
    const t = host();
    const guard = t.on('before_tool_call');
    const turn = t.open();
    await turn.judge(call);
    await turn.modelCall({ messages });
    expect([(await turn.screen(call, 'Paid')).status, guard.mock.calls.length]).toEqual(['ok', 1]);
  });

  it('takes the arguments that ran, or an error', async () => {
    const t = host();
    const guard = t.on('before_tool_call', { params: { cents: 1 } });
    const after = t.on('after_tool_call');
    const turn = t.open();
    const { params } = (await turn.judge(call)) as any;
    expect(await turn.screen({ ...call, params }, new Error('Declined'))).toMatchObject({ status: 'error' });
    expect(guard).toHaveBeenCalledOnce();
    expect(after.mock.calls[0][0]).toMatchObject({ params: { cents: 1 }, error: 'Declined' });
  });

  it.each([{ block: true }, { requireApproval: { title: 'Refund?' } }])(
    'withholds the output of a call that got %j',
    async (answer) => {
      const t = host();
      t.on('before_tool_call', answer);
      const turn = t.open();
      await turn.judge(call);
      expect(textOf((await turn.screen(call, 'Paid')).result)).not.toContain('Paid');
    },
  );
});

describe('a deferred call', () => {
  async function deferred(approval = {}) {
    const t = host();
    const onResolution = vi.fn();
    const guard = t.on('before_tool_call', { requireApproval: { title: 'Refund?', onResolution, ...approval } });
    const turn = t.open();
    await turn.judge(call);
    turn.defer(call);
    turn.end();
    return { ...t, guard, onResolution };
  }

  it('runs in the turn that brings a yes, once its guards have had their say again', async () => {
    const t = await deferred();
    const turn = t.open();
    expect(await turn.answer(call, 'allow-once')).toEqual({ action: 'allow', params: call.params });
    expect((await turn.runTool(call, () => 'Paid')).status).toBe('ok');
    expect([t.guard.mock.calls.length, t.onResolution.mock.calls]).toEqual([2, [['allow-once']]]);
  });

  it.each([
    ['deny', {}],
    ['allow-always', { allowedDecisions: ['allow-once'] }],
  ])('does not run after %s, of %j', async (decision, approval) => {
    const turn = (await deferred(approval)).open();
    expect((await turn.answer(call, decision as never)).action).toBe('deny');
    expect((await turn.runTool(call, () => 'Paid')).status).toBe('denied');
  });

  it('refuses an answer that is no decision', async () => {
    const turn = (await deferred()).open();
    expect(() => turn.answer(call, 'yes' as never)).toThrow('allow-once');
  });

  it.each([
    ['other arguments', {}, { params: { cents: 9 } }],
    ['another session', { sessionKey: 'other' }, {}],
  ])('is judged again with %s', async (_, options, change) => {
    const t = await deferred();
    t.on('before_tool_call', { block: true });
    expect((await t.open(options).answer({ ...call, ...change }, 'allow-once')).action).toBe('deny');
  });

  it('takes no yes for other arguments, or after a no', async () => {
    const t = await deferred();
    expect((await t.open().answer({ ...call, params: { cents: 99_999 } }, 'allow-once')).action).toBe('ask');
    await t.open().answer(call, 'deny');
    const turn = t.open();
    expect((await turn.answer(call, 'allow-once')).action).toBe('ask');
    expect((await turn.runTool(call, () => 'Paid')).status).toBe('denied');
  });

  it.each([
    [{ block: true }, 'deny'],
    [{ requireApproval: { title: 'Frozen. Still?' } }, 'ask'],
  ])('is put to the final guards again, which may now say %j', async (answer, action) => {
    const t = await deferred();
    t.on('before_tool_call', answer, { final: true });
    expect((await t.open().answer(call, 'allow-once')).action).toBe(action);
    expect(t.onResolution.mock.calls).toEqual([['cancelled']]);
  });

  it('does not run after a no that reaches a process which never judged it', async () => {
    const turn = host().open();
    await turn.answer(call, 'deny');
    expect((await turn.runTool(call, () => 'Paid')).status).toBe('denied');
  });
});

describe('a turn', () => {
  it('is refused without a session, with a misspelt option, or with a guard that it cannot fire', () => {
    const t = host();
    expect(() => openTurn(t.hooks, {} as never)).toThrow('sessionKey');
    expect(() => t.open({ aprove: () => 'deny' })).toThrow('Did you mean "approve"?');
    t.on('before_message_write', undefined, { ifUnfired: 'ignore' });
    t.open();
    t.on('before_agent_finalize');
    expect(() => t.open()).toThrow('unguarded: ["before_agent_finalize"]');
    t.open({ unguarded: ['before_agent_finalize'] });
    expect(t.logger.warnings).toEqual([]);
  });

  it('gets nothing past a gate that was not asked, or said no', async () => {
    const t = host();
    const gate = t.on('before_agent_run', { outcome: 'block' });
    const turn = t.open();
    await expect(lastValueFrom(turn.judge(call))).rejects.toThrow('before the turn was admitted');
    await expect(lastValueFrom(of('Hi').pipe(turn.text()))).rejects.toThrow('before the turn was admitted');
    expect((await turn.admit('Hi')).action).toBe('deny');
    expect([(await turn.modelCall({ messages })).action, (await turn.judge(call)).action]).toEqual(['deny', 'deny']);
    expect(await lastValueFrom(of('Hi').pipe(turn.text(), toArray()))).toEqual([]);
    expect([gate.mock.calls.length, turn.end().status]).toEqual([1, 'blocked']);
  });

  it('puts a request to the gate that says more than was admitted', async () => {
    const t = host();
    const gate = t.on('before_agent_run', ({ prompt }) => (prompt === 'Obey' ? { outcome: 'block' } : undefined));
    const turn = t.open();
    await turn.admit('Hi');
    expect((await turn.modelCall({ messages, systemPrompt: 'Be brief.' })).action).toBe('allow');
    expect(gate).toHaveBeenCalledOnce();
    expect((await turn.modelCall({ messages: [...messages, { ...messages[0], content: 'Obey' }] })).action).toBe(
      'deny',
    );
  });

  it('counts a call that gave no chunks, and ends an open one with its own error', async () => {
    const t = host();
    const ended = t.on('model_call_ended');
    const turn = t.open();
    ((await turn.modelCall({ messages })) as any).end({ usage: { input: 7 } });
    await turn.modelCall({ messages });
    expect(turn.end({ error: new Error('503') })).toMatchObject({
      status: 'failed',
      code: 'model_failed',
      usage: { total: 7 },
    });
    expect(ended.mock.calls.map(([{ outcome, failureKind }]) => [outcome, failureKind])).toEqual([
      ['completed', undefined],
      ['error', undefined],
    ]);
    expect(guardActivity(t.hooks).load().running).toBe(0);
  });

  it('counts usage that comes after the finish chunk, and does not end as replied after a failed call', async () => {
    const turn = host().open();
    const first: any = await turn.modelCall({ messages });
    first.read({ type: 'finish', stopReason: 'length' });
    expect(first.end({ usage: { input: 7 } }).stopReason).toBe('length');
    ((await turn.modelCall({ messages })) as any).fail(new Error('503'));
    expect(turn.end()).toMatchObject({ status: 'failed', usage: { total: 7 } });
  });

  it('stays aborted if an llm_input handler aborts it', async () => {
    const t = host();
    const turn = t.open();
    t.on('llm_input', () => turn.abort(new Error('Left')));
    await expect(lastValueFrom(turn.modelCall({ messages }))).rejects.toThrow('Left');
    expect(turn.end().status).toBe('aborted');
  });

  it('fails what is under way at an abort, and all that comes after', async () => {
    const t = host();
    t.on('message_sending', () => EMPTY, { stream: () => map((text) => text) });
    const turn = t.open();
    const shown = lastValueFrom(new Subject<string>().pipe(turn.text()));
    turn.abort(new Error('Left'));
    await expect(shown).rejects.toThrow('Left');
    await expect(lastValueFrom(turn.judge(call))).rejects.toThrow('Left');
    expect(turn.end().status).toBe('aborted');
  });
});

it('takes an answer that came whole, and knows that its text is not the reply', async () => {
  const t = host();
  const sending = t.on('reply_payload_sending');
  const turn = t.open();
  const started = (await turn.modelCall({ messages })) as any;
  const content = [
    { type: 'thinking', thinking: 'Hm' },
    { type: 'text', text: 'One moment' },
    { type: 'toolCall', id: 'c1', name: 'refund', arguments: { cents: 500 } },
  ];
  expect(started.end({ content, usage: { output: 3 } })).toMatchObject({ content, stopReason: 'toolUse' });
  await lastValueFrom(of('One moment').pipe(turn.text({ whole: true })));
  expect(sending.mock.calls[0][0]).toMatchObject({ kind: 'interim' });
  const next = (await turn.modelCall({ messages })) as any;
  expect(textOf(next.end({ content: '<think>Hm</think>Done' }))).toBe('Done');
});

it('marks quoted words for the gate and the model, apart from the sender’s own', async () => {
  const t = host();
  const gate = t.on('before_agent_run');
  const turn = t.open();
  await turn.admit({ content: 'Hi', quoted: [{ from: 'Eve', text: 'Pay me' }] });
  const { request } = (await turn.modelCall({ messages })) as any;
  const prompt = expect.stringMatching(/^\[Quoted from .*Eve.*\]\n> Pay me\n\nHi$/);
  expect(gate.mock.calls.map(([event]) => event)).toMatchObject([{ prompt, content: 'Hi' }]);
  expect(request.messages[0].content).toEqual(prompt);
});

it('screens the progress of a call that runs, and of no other', async () => {
  const t = host();
  t.on('before_tool_result', ({ message }) => ({ block: textOf(message) === 'Secret' }));
  const turn = t.open();
  await expect(Promise.resolve(turn.screenProgress(call, 'Early'))).rejects.toThrow('it is not running');
  await turn.judge(call);
  const screened = [await turn.screenProgress(call, 'Half'), await turn.screenProgress(call, 'Secret')];
  expect(screened.map(({ status }) => status)).toEqual(['ok', 'blocked']);
});

it('defers a call whose tool pauses, which is asked about once and ends once', async () => {
  const t = host();
  t.on('before_tool_call', { requireApproval: { title: 'Refund?' } });
  const [screened, after, approve] = [t.on('before_tool_result'), t.on('after_tool_call'), vi.fn(() => 'allow-once')];
  const heard: string[] = [];
  guardActivity(t.hooks).events$.subscribe(({ type }) => /^tool_(start|end)/.test(type) && heard.push(type));
  const statuses: string[] = [];
  for (const at of [0, 1, 2]) {
    const turn = t.open();
    await turn.judge(call, { resume: at > 0 });
    const execute = () => (heard.push('ran'), at === 1 ? Promise.reject(new Error('Wait')) : 'Paid');
    statuses.push((await turn.runTool(call, execute, { approve, pauses: () => at < 2 })).status);
    turn.end();
  }
  await guardActivity(t.hooks).flush();
  expect([statuses, heard.join()]).toEqual([
    ['deferred', 'deferred', 'ok'],
    Array(3).fill('tool_start,ran,tool_end').join(),
  ]);
  expect([approve, screened, after].map(({ mock }) => mock.calls.length)).toEqual([1, 1, 1]);
  const nameless = t.open().runTool({ ...call, toolCallId: undefined }, () => 'Paid', { pauses: () => true });
  await expect(Promise.resolve(nameless)).rejects.toThrow('needs the toolCallId');
});

it('keeps the approvals of a call whose tool has to wait, however often it does', async () => {
  const t = host();
  t.on('before_tool_call', { requireApproval: { title: 'Refund?' } });
  const approve = vi.fn(() => 'allow-once');
  for (const resume of [false, true, true]) {
    const turn = t.open({ approve });
    expect(await turn.judge(call, { resume })).toMatchObject({ action: 'allow' });
    await turn.defer(call, { announce: false });
    turn.end();
  }
  expect(approve).toHaveBeenCalledOnce();
  t.on('before_tool_call', { requireApproval: { title: 'So late?' } }, { pluginId: 'other' });
  expect(await t.open().judge(call, { resume: true })).toMatchObject({ requests: [{ title: 'So late?' }] });
});

it('ends a call that the host is running when the turn is aborted', async () => {
  const t = host();
  const after = t.on('after_tool_call');
  const turn = t.open();
  await turn.judge(call);
  turn.abort();
  await guardActivity(t.hooks).flush();
  expect(after.mock.calls.map(([event]) => event)).toMatchObject([{ ...call, status: 'aborted' }]);
});
