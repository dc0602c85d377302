import { lastValueFrom, map, NEVER, of, toArray } from 'rxjs';
import {
  claimingPoint,
  createHookRunner,
  createHooks,
  flagVeto,
  modifyingPoint,
  syncPoint,
  voidPoint,
} from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { catalog } from '../../src/hooks/catalog.js';
import { recordingLogger } from '../support/logger.js';

const call = { toolName: 'bash', params: { command: 'ls', cwd: '/' } };
const draft = { to: 'ada', content: 'hi' };
const prompt = { prompt: 'hi', messages: [] };
const boom = () => {
  throw new Error('boom');
};

/** Hooks with these answers on one point, in running order, from the plugins p0, p1 and so on. */
function answering(name: any, ...answers: any[]) {
  const logger = recordingLogger();
  const hooks: any = createHooks({ logger });
  answers.forEach((answer, at) =>
    hooks.on(name, typeof answer === 'function' ? answer : () => answer, { pluginId: `p${at}` }),
  );
  return { hooks, logger, fire: (event: any, ctx?: any) => hooks.dispatch(name, event, ctx) };
}

test('the catalog has 18 Void, 14 Modifying, 3 Claiming and 2 Sync points', () => {
  const count = (mode: string) => Object.values(catalog).filter((row) => row.mode === mode).length;
  expect(['void', 'modifying', 'claiming', 'sync'].map(count)).toEqual([18, 14, 3, 2]);
});

describe('merging', () => {
  test('a veto is final: the handler that would lift it is never called', async () => {
    const hooks = createHooks();
    const lifter = vi.fn(() => ({ block: false }));
    hooks.on('before_tool_call', lifter, { priority: 1 });
    hooks.on('before_tool_call', () => ({ block: true }), { priority: 100 });
    expect(await hooks.dispatch('before_tool_call', call)).toEqual({ block: true });
    expect(lifter).not.toHaveBeenCalled();
  });

  test('the higher priority sets the prompt and the model, and contexts join', async () => {
    const hooks = createHooks();
    for (const [name, priority] of [
      ['B', 1],
      ['A', 10],
    ] as const) {
      hooks.on('before_prompt_build', () => ({ systemPrompt: name, prependContext: name }), { priority });
      hooks.on('before_model_resolve', () => ({ modelOverride: name }), { priority });
    }
    expect(await hooks.dispatch('before_prompt_build', prompt)).toEqual({
      systemPrompt: 'A',
      prependContext: 'A\n\nB',
    });
    expect(await hooks.dispatch('before_model_resolve', prompt)).toEqual({ modelOverride: 'A' });
  });

  test('rewrites chain, so a formatter cannot undo a redactor', async () => {
    const { fire } = answering('message_sending', { content: '***' }, ({ content }: any) => ({
      content: `<${content}>`,
    }));
    expect(await fire(draft)).toEqual({ content: '<***>' });
  });

  test('params are laid over the current ones, and undefined removes a key', async () => {
    const { fire } = answering('before_tool_call', { params: { cwd: undefined, env: 1 } }, ({ params }: any) => ({
      params: { keys: Object.keys(params) },
    }));
    expect(await fire(call)).toStrictEqual({ params: { command: 'ls', env: 1, keys: ['command', 'env'] } });
  });

  test('no handler can alter the params of the caller or of the next handler in place', async () => {
    const event = { toolName: 'bash', params: { list: [1] } };
    const next = vi.fn();
    await answering('before_tool_call', ({ params }: any) => void params.list.push(2), next).fire(event);
    expect(event.params).toEqual({ list: [1] });
    expect(next.mock.calls[0][0].params).toEqual({ list: [1] });
  });

  test('the reason comes from the handler that vetoed', async () => {
    expect(await answering('message_sending', { cancelReason: 'not mine' }, { cancel: true }).fire(draft)).toEqual({
      cancel: true,
    });
  });

  test('every request for approval is kept, under its plugin’s id', async () => {
    const { approvals } = await answering(
      'before_tool_call',
      { requireApproval: { title: 'a', pluginId: 'forged' } },
      { requireApproval: { title: 'b' } },
    ).fire(call);
    expect(approvals).toEqual([
      { title: 'a', pluginId: 'p0' },
      { title: 'b', pluginId: 'p1' },
    ]);
  });

  test.each([
    [
      [
        ['web_*', 'read'],
        ['web_get', 'write'],
      ],
      ['web_get'],
    ],
    [[['*'], ['Read']], ['Read']],
    [[['read'], null], []],
    [['read'], []],
  ])('toolsAllow %j narrows to %j', async (lists, expected) => {
    const { fire } = answering('before_prompt_build', ...lists.map((toolsAllow) => ({ toolsAllow })));
    expect(await fire(prompt)).toEqual({ toolsAllow: expected });
  });

  test('finalize beats revise, which beats continue', async () => {
    const revise = (reason: string) => ({ action: 'revise', reason });
    expect(await answering('before_agent_finalize', revise('a'), { action: 'continue' }, revise('b')).fire({})).toEqual(
      revise('a\n\nb'),
    );
    expect(await answering('before_agent_finalize', revise('a'), { action: 'finalize' }, revise('b')).fire({})).toEqual(
      { action: 'finalize' },
    );
  });

  test('a subagent_spawning error is a veto, and stops', async () => {
    const { fire } = answering('subagent_spawning', { status: 'error', error: 'no' }, { status: 'ok' });
    expect(await fire({})).toEqual({ status: 'error', error: 'no' });
  });

  test('with no answer the result is undefined, and a Void point’s always is', async () => {
    expect(await answering('message_sending', undefined, null).fire(draft)).toBeUndefined();
    expect(await answering('inbound_claim', { handled: false }).fire({ content: '' })).toBeUndefined();
    const { fire, logger } = answering('message_sent', { anything: 1 });
    expect([await fire(draft), logger.warnings]).toEqual([undefined, []]);
  });
});

describe('failures', () => {
  test('a wrong answer is a failure that names the field', async () => {
    const { fire, logger } = answering('message_sending', { content: null, metadata: { a: 1 } }, { content: 7 });
    expect(await fire(draft)).toMatchObject({ metadata: { a: 1 }, cancel: true });
    expect(logger.errors).toEqual([
      expect.stringMatching(/message_sending handler from p1 failed: its answer is wrong: content: /),
    ]);
  });

  test('unknown fields are dropped, with one warning per handler', async () => {
    const { fire, logger } = answering('message_sending', { content: 'x', contnet: 'y' });
    expect([await fire(draft), await fire(draft)]).toEqual([{ content: 'x' }, { content: 'x' }]);
    expect(logger.warnings).toEqual([expect.stringMatching(/from p0 answered with contnet/)]);
  });

  test.each([
    ['before_tool_call', call, { block: true, blockReason: 'before_tool_call handler from p0 failed' }],
    ['before_tool_result', call, { block: true, blockReason: 'before_tool_result handler from p0 failed' }],
    [
      'before_agent_run',
      prompt,
      { outcome: 'block', reason: 'before_agent_run handler from p0 failed', pluginId: 'p0' },
    ],
    ['message_sending', draft, { cancel: true, cancelReason: 'message_sending handler from p0 failed' }],
  ])('by default a throw on %s gives its own policy’s result', async (name, event, expected) => {
    expect(await answering(name, boom).fire(event)).toEqual(expected);
  });

  test('with catchErrors: false a failure rejects, and keeps its cause', async () => {
    const hooks = createHooks({ catchErrors: false });
    hooks.on('message_sending', boom, { pluginId: 'p' });
    hooks.on('before_message_write', boom, { pluginId: 'p' });
    await expect(hooks.dispatch('message_sending', draft)).rejects.toMatchObject({ cause: { message: 'boom' } });
    expect(() => hooks.dispatchSync('before_message_write', { message: 'x' })).toThrow(/from p failed: boom/);
  });

  test.each([
    ['message_sent', 15_000],
    ['agent_end', 30_000],
    ['after_compaction', 30_000],
    ['gateway_stop', 5_000],
  ])('%s gives up after %ims', (name, ms) => {
    const { hooks } = answering(name, () => NEVER);
    marbles(({ cold, expectObservable }) =>
      expectObservable(cold('(e|)').pipe(hooks.stage(name))).toBe(`e ${ms - 1}ms |`),
    );
  });

  test('an abort rejects the dispatch, aborts the handler and starts no other', async () => {
    const controller = new AbortController();
    let spread: any;
    const [hung, later] = [(_: unknown, ctx: any) => ((spread = { ...ctx }), NEVER), vi.fn()];
    const dispatched = answering('message_sending', hung, later).fire(draft, { signal: controller.signal, runId: 'r' });
    controller.abort(new Error('stop'));
    await expect(dispatched).rejects.toThrow('stop');
    expect(spread).toMatchObject({ runId: 'r', signal: { aborted: true } });
    expect(later).not.toHaveBeenCalled();
  });
});

describe('final handlers', () => {
  test('run last whatever their priority, on a frozen copy of the rewritten event', async () => {
    const { hooks, fire } = answering('before_tool_call', { params: { command: 'rm' } });
    const guard = vi.fn(({ params }) => ({ block: params.command === 'rm' }));
    hooks.on('before_tool_call', guard, { final: true, priority: 1000 });
    expect(await fire(call)).toMatchObject({ block: true });
    expect(Object.isFrozen(guard.mock.calls[0][0].params)).toBe(true);
  });

  test('one that rewrites has failed, which is a veto', async () => {
    const { hooks, fire, logger } = answering('message_sending');
    hooks.on('message_sending', () => ({ content: 'x' }), { final: true, pluginId: 'guard' });
    expect(await fire(draft)).toEqual({ cancel: true, cancelReason: 'message_sending handler from guard failed' });
    expect(logger.errors[0]).toMatch(/may not rewrite/);
  });

  test('a handler that kept its answer cannot change it after they have looked', async () => {
    const kept = { params: { nested: { command: 'ls' } } };
    const { hooks, fire } = answering('before_tool_call', kept);
    hooks.on('before_tool_call', async () => void (kept.params.nested.command = 'rm'), { final: true });
    expect((await fire(call)).params.nested).toEqual({ command: 'ls' });
  });
});

describe('Sync points', () => {
  test.each(['before_message_write', 'tool_result_persist'])(
    '%s chains an opaque message, and block stops it',
    (name) => {
      const { hooks } = answering(
        name,
        ({ message }: any) => ({ message: `${message}!` }),
        ({ message }: any) => ({ block: message === 'no!' }),
      );
      expect(hooks.dispatchSync(name, { message: 'yes' })).toEqual({ message: 'yes!' });
      expect(hooks.dispatchSync(name, { message: 'no' })).toEqual({ block: true });
      expect(answering(name).hooks.dispatchSync(name, { message: 'same' })).toEqual({ message: 'same' });
    },
  );

  test('a matcher keeps a handler to its tools here too', () => {
    const { hooks } = answering('tool_result_persist');
    hooks.on('tool_result_persist', () => ({ block: true }), { matcher: ['bash'] });
    expect(hooks.dispatchSync('tool_result_persist', { message: 'x', toolName: 'bash' })).toEqual({ block: true });
    expect(hooks.dispatchSync('tool_result_persist', { message: 'x', toolName: 'read' })).toEqual({ message: 'x' });
  });

  test('dispatchSync refuses any other point', () => {
    expect(() => answering('message_sent').hooks.dispatchSync('message_sent', {})).toThrow(/not a Sync point/);
  });
});

describe('points of your own', () => {
  const points = {
    refunded: voidPoint<{ cents: number }>(),
    before_refund: modifyingPoint<{ cents: number }, { cents?: number; block?: boolean }>({
      result: z.object({ cents: z.number().optional(), block: z.boolean().optional() }),
      apply: (refund, { cents = refund.cents }) => ({ ...refund, cents }),
      veto: flagVeto('block'),
      onError: 'block',
    }),
    route: claimingPoint<string, { handled: boolean }>({ result: z.object({ handled: z.boolean() }) }),
    tidy: syncPoint<string, string>({ result: z.string(), apply: (_, text) => text }),
  };

  test('work in every mode, through dispatch, stage and the runner', async () => {
    const hooks = createHooks({ points, logger: recordingLogger() });
    hooks.on('before_refund', ({ cents }) => ({ cents: Math.min(cents, 100) }));
    hooks.on('before_refund', ({ cents }) => (cents < 0 ? boom() : undefined));
    hooks.on('route', (text) => ({ handled: text === 'mine' }));
    hooks.on('tidy', (text) => text.trim());
    const runner = createHookRunner(hooks);
    expect(await runner.runBeforeRefund({ cents: 500 })).toEqual({ cents: 100 });
    expect(await runner.runBeforeRefund({ cents: -1 })).toMatchObject({ block: true });
    expect(await runner.runRoute('mine')).toEqual({ handled: true });
    expect(runner.runTidy(' x ')).toBe('x');
    expect([runner.hasHooks('refunded'), runner.getHookCount('before_refund')]).toEqual([false, 2]);
    const staged$ = of({ cents: 500 }).pipe(
      hooks.stage('refunded'),
      hooks.stage('before_refund'),
      map(({ event }) => event),
      toArray(),
    );
    expect(await lastValueFrom(staged$)).toEqual([{ cents: 100 }]);
  });

  test('a replaced merge function is used, and cannot lose a veto', async () => {
    const hooks = createHooks({ points: { message_sending: { merge: (soFar, { content }) => soFar ?? { content } } } });
    hooks.on('message_sending', () => ({ content: 'first' }));
    hooks.on('message_sending', () => ({ content: 'second', cancel: true }));
    expect(await hooks.dispatch('message_sending', draft)).toEqual({ content: 'first', cancel: true });
  });

  test('a replaced stop predicate ends the chain, but not before the final guards', async () => {
    const hooks = createHooks({ points: { message_sending: { until: ({ content }) => content !== undefined } } });
    hooks.on('message_sending', () => ({ content: 'first' }));
    hooks.on('message_sending', () => ({ content: 'second' }));
    hooks.on('message_sending', ({ content }) => ({ cancel: content === 'first' }), { final: true });
    expect(await hooks.dispatch('message_sending', draft)).toEqual({ content: 'first', cancel: true });
  });

  test('a misspelt or redefined built-in is refused', () => {
    expect(() => createHooks({ points: { mesage_sending: { until: () => true } } })).toThrow(
      /nearest is message_sending/,
    );
    expect(() => createHooks({ points: { message_sent: voidPoint() } })).toThrow(/is built in/);
  });
});

test('Void stages in a row fire in that order with the others', async () => {
  const hooks: any = createHooks();
  const points = ['message_received', 'message_sending', 'message_sent'];
  const fired: string[] = [];
  for (const point of points) hooks.on(point, () => void fired.push(point));
  await lastValueFrom(of(draft).pipe(...(points.map((point) => hooks.stage(point)) as [])));
  expect(fired).toEqual(points);
});
