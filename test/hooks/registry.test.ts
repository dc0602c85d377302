import { NEVER, tap } from 'rxjs';
import { createHookRunner, createHooks } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, test, vi } from 'vitest';
import { recordingLogger } from '../support/logger.js';

const sent = { to: 'ada', content: 'hi', success: true };
const nothing = () => undefined;

describe('hooks.on', () => {
  test.each([
    ['before_tool_cal', {}, /no hook "before_tool_cal". Did you mean "before_tool_call"/],
    ['constructor', {}, /no hook "constructor"/],
    ['message_sent', { prority: 1 }, /no option "prority". Did you mean "priority"/],
    ['message_sent', { matcher: ['bash'] }, /matcher could never match/],
    ['before_tool_call', { matcher: [] }, /exact tool names/],
    ['before_tool_call', { matcher: ['web_*'] }, /exact tool names/],
    ['before_prompt_build', { final: true }, /takes no final handlers/],
    ['message_sent', { onError: 'block' }, /needs a veto/],
    ['message_sent', { timeoutMs: -1 }, /timeoutMs must be/],
    ['before_message_write', { timeoutMs: 5 }, /cannot be interrupted/],
    ['before_tool_call', { stream: nothing }, /only message_sending has stream twins/],
    ['message_sending', { stream: nothing, final: true }, /cannot have a stream twin/],
  ])('refuses %s with %j', (name: any, options: any, problem) => {
    expect(() => createHooks().on(name, nothing, options)).toThrow(problem);
  });

  test('a remover is safe to call twice, and a dispatch keeps the list it began with', async () => {
    const hooks = createHooks();
    const [second, added] = [vi.fn(), vi.fn()];
    hooks.on('message_sending', async () => {
      off();
      off();
      hooks.on('message_sending', added, { priority: -1 });
    });
    const off = hooks.on('message_sending', second);
    await hooks.dispatch('message_sending', sent);
    expect([second.mock.calls.length, added.mock.calls.length]).toEqual([1, 0]);
    expect(hooks.list('message_sending').map(({ priority }) => priority)).toEqual([0, -1]);
  });

  test('a matcher compares whole names without case', async () => {
    const hooks = createHooks();
    hooks.on('before_tool_call', () => ({ block: true }), { matcher: [' Bash '] });
    const runner = createHookRunner(hooks);
    expect(await runner.runBeforeToolCall({ toolName: 'BASH', params: {} })).toEqual({ block: true });
    expect(await runner.runBeforeToolCall({ toolName: 'bash2', params: {} })).toBeUndefined();
  });
});

describe('hooks.use', () => {
  test('five reloads leave one handler, and dispose five times', async () => {
    const hooks = createHooks();
    const [handler, dispose] = [vi.fn(), vi.fn()];
    const plugin = { id: 'p', register: (api: any) => [api.on('message_sent', handler), api.onUnload(dispose)] };
    let unload = hooks.use(plugin);
    for (let round = 0; round < 5; round++) unload = hooks.use(plugin, { replace: unload });
    await hooks.dispatch('message_sent', sent);
    expect([handler.mock.calls.length, dispose.mock.calls.length]).toEqual([1, 5]);
  });

  test('a reload that throws leaves the old guard, and nothing of the new', () => {
    const hooks = createHooks();
    const replace = hooks.use({ id: 'old', register: (api) => api.on('before_tool_call', nothing) });
    const broken = (api: any) => [api.on('message_sent', nothing), api.on('nope', nothing)];
    expect(() => hooks.use(broken, { replace })).toThrow(/no hook "nope"/);
    expect(hooks.list().map(({ pluginId }) => pluginId)).toEqual(['old']);
  });

  test('an unloaded plugin’s api throws, and its view of the trace ends', () => {
    let api: any;
    const complete = vi.fn();
    const unload = createHooks().use((given) => void (api = given).trace$.subscribe({ complete }));
    unload();
    expect(() => api.on('message_sent', nothing)).toThrow(/has been unloaded/);
    expect(complete).toHaveBeenCalledOnce();
  });

  test('an asynchronous registration is refused whole', () => {
    const hooks = createHooks();
    expect(() => hooks.use(async (api) => api.on('message_sent', nothing))).toThrow(/registers asynchronously/);
    expect(hooks.list()).toEqual([]);
  });
});

describe('trace$', () => {
  test('tells of every handler: what it did, or why it never started', () => {
    const hooks = createHooks({ logger: recordingLogger() });
    const traces: unknown[] = [];
    hooks.trace$.subscribe(({ pluginId, outcome, reason, durationMs, runId }) =>
      traces.push([pluginId, outcome, durationMs, runId, reason]),
    );
    marbles(({ cold, expectObservable }) => {
      const on = (pluginId: string, handler: any, options = {}) =>
        hooks.on('before_tool_call', handler, { pluginId, onError: 'skip', ...options });
      on('idle', () => ({ params: { a: 1 }, block: false }));
      on('other-tool', nothing, { matcher: ['read'] });
      on('rewriter', () => cold('--r', { r: { params: { a: 2 } } }));
      on('thrower', () => cold('-#', {}, new Error('boom')));
      on('hanger', () => NEVER, { timeoutMs: 5 });
      on('guard', () => ({ block: true, blockReason: 'no' }));
      on('late', nothing);
      on('last', nothing, { final: true });
      const stage = hooks.stage('before_tool_call', { context: () => ({ runId: 'r' }) });
      expectObservable(cold('e', { e: { toolName: 'bash', params: { a: 1 } } }).pipe(stage)).toBe('8ms d', {
        d: expect.anything(),
      });
    });
    expect(traces).toEqual([
      ['idle', 'ok', 0, 'r', undefined],
      ['other-tool', 'skipped', 0, 'r', 'its matcher does not match'],
      ['rewriter', 'changed', 2, 'r', undefined],
      ['thrower', 'failed', 1, 'r', 'boom'],
      ['hanger', 'timed_out', 5, 'r', 'timed out after 5ms'],
      ['guard', 'vetoed', 0, 'r', 'no'],
      ['late', 'skipped', 0, 'r', 'guard stopped it'],
      ['last', 'skipped', 0, 'r', 'guard stopped it'],
    ]);
  });

  test('tells of claims and aborts', async () => {
    const hooks = createHooks();
    const outcomes: string[] = [];
    hooks.trace$.subscribe(({ outcome }) => outcomes.push(outcome));
    hooks.on('inbound_claim', ({ content }) => (content ? { handled: true } : NEVER));
    hooks.on('inbound_claim', nothing);
    await hooks.dispatch('inbound_claim', { content: 'x' });
    const controller = new AbortController();
    const aborted = hooks.dispatch('inbound_claim', { content: '' }, { signal: controller.signal });
    controller.abort();
    await expect(aborted).rejects.toThrow(/aborted/);
    expect(outcomes).toEqual(['claimed', 'skipped', 'aborted', 'skipped']);
  });

  test('a subscriber that throws is logged, and disturbs nobody', async () => {
    const logger = recordingLogger();
    const hooks = createHooks({ logger });
    const boom = () => {
      throw new Error('boom');
    };
    const healthy = vi.fn();
    hooks.trace$.subscribe(boom);
    hooks.trace$.pipe(tap(boom)).subscribe();
    hooks.trace$.subscribe(async () => boom());
    hooks.trace$.subscribe(healthy);
    hooks.on('message_sending', () => ({ content: 'x' }));
    expect(await hooks.dispatch('message_sending', sent)).toEqual({ content: 'x' });
    expect(healthy).toHaveBeenCalledOnce();
    expect(logger.errors).toEqual(Array(3).fill('A subscriber to trace$ failed: boom'));
  });

  test('a subscriber that dispatches does not reorder the stream for later ones', () => {
    const hooks = createHooks();
    const order: unknown[] = [];
    hooks.on('before_message_write', nothing);
    hooks.trace$.subscribe(
      ({ runId }) => runId === '1' && hooks.dispatchSync('before_message_write', { message: '' }, { runId: '2' }),
    );
    hooks.trace$.subscribe(({ runId }) => order.push(runId));
    hooks.dispatchSync('before_message_write', { message: '' }, { runId: '1' });
    expect(order).toEqual(['1', '2']);
  });
});
