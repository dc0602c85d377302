// Arguments: the contender, the number of handlers, and where OpenClaw is.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { enter } from '../timing.js';

const [contender = '', count = '10', openclawDir = ''] = process.argv.slice(2);

type Fields = Record<string, unknown>;
type Handler = (event: Fields) => unknown;
type Fire = (event: Fields) => unknown;

interface Case {
  readonly hook: string;
  readonly mode: 'void' | 'modifying' | 'claiming' | 'sync';
  readonly event: () => Fields;
  readonly answer: (event: Fields, last: boolean) => Fields | undefined;
  readonly expected?: Fields;
}

const message = { role: 'user', content: 'Hello', timestamp: 0 };
const edited = (): Fields => ({ role: 'user', content: 'Edited', timestamp: 0 });
/**
 * Each `message_sending` and `before_message_write` handler rewrites. On the other two with a result, only the last
 * answers.
 */
const CASES: Case[] = [
  {
    hook: 'message_sent',
    mode: 'void',
    event: () => ({ to: 'ada', content: 'Hello', success: true }),
    answer: () => undefined,
  },
  {
    hook: 'message_sending',
    mode: 'modifying',
    event: () => ({ to: 'ada', content: 'Hello' }),
    answer: (_, last) => ({ content: last ? 'Last' : 'Rewritten' }),
    expected: { content: 'Last' },
  },
  {
    hook: 'before_tool_call',
    mode: 'modifying',
    event: () => ({ toolName: 'exec', params: { command: 'ls', cwd: '/' } }),
    answer: (_, last) => (last ? { params: { command: 'ls -l', cwd: '/' } } : undefined),
    expected: { params: { command: 'ls -l', cwd: '/' } },
  },
  {
    hook: 'inbound_claim',
    mode: 'claiming',
    event: () => ({ content: 'Hello', channel: 'web', isGroup: false }),
    answer: (_, last) => (last ? { handled: true } : undefined),
    expected: { handled: true },
  },
  {
    hook: 'before_message_write',
    mode: 'sync',
    event: () => ({ message }),
    answer: () => ({ message: edited() }),
    expected: { message: edited() },
  },
];

const ctx = { agentId: 'main', sessionKey: 'ada', channelId: 'web', toolName: 'exec' };

const CONTENDERS: Record<string, (which: Case, handlers: Handler[]) => Promise<Fire>> = {
  async turnstream({ hook, mode }, handlers) {
    const hooks = (await import('turnstream')).createHooks() as unknown as Record<
      'on' | 'dispatch' | 'dispatchSync',
      (...args: unknown[]) => unknown
    >;
    for (const handler of handlers) hooks.on(hook, handler, { pluginId: 'bench' });
    return mode === 'sync'
      ? (event) => hooks.dispatchSync(hook, event, ctx)
      : (event) => hooks.dispatch(hook, event, ctx);
  },

  async openclaw({ hook }, handlers) {
    const dist = join(openclawDir, 'package/dist');
    const defines = (name: string): boolean =>
      /^hooks-.*\.mjs$/.test(name) && readFileSync(join(dist, name), 'utf8').includes('function createHookRunner(');
    const module = (await import(pathToFileURL(join(dist, readdirSync(dist).find(defines) ?? '')).href)) as Record<
      string,
      (registry: Fields) => Record<string, (...args: Fields[]) => unknown>
    >;
    const typedHooks = handlers.map((handler) => ({ pluginId: 'bench', hookName: hook, handler, source: 'bench' }));
    const runner = Object.values(module).find(({ name }) => name === 'createHookRunner')?.({
      typedHooks,
      hooks: [],
      plugins: [],
    });
    const run = runner?.[`run_${hook}`.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())];
    assert(run, `No hook runner in ${dist}`);
    return (event) => run(event, ctx);
  },

  // hookable has no results, so its handlers pass theirs on in a box.
  async hookable({ mode }, handlers) {
    interface Box {
      event: Fields;
      result?: unknown;
    }
    const hooks = (await import('hookable')).createHooks<{ point: (box: Box) => void | Promise<void> }>();
    for (const handler of handlers) {
      const keep = (box: Box, answer: unknown): void => void (box.result = answer ?? box.result);
      hooks.hook('point', (box) => {
        if (mode === 'claiming' && box.result) return;
        const answer = handler(box.event);
        return answer instanceof Promise ? answer.then((value) => keep(box, value)) : keep(box, answer);
      });
    }
    if (mode === 'void') return (event) => hooks.callHookParallel('point', { event });
    return (event) => {
      const box: Box = { event };
      const called = hooks.callHook('point', box);
      return mode === 'sync' ? box.result : Promise.resolve(called).then(() => box.result);
    };
  },

  async tapable({ mode }, handlers) {
    const { AsyncParallelHook, AsyncSeriesBailHook, AsyncSeriesWaterfallHook, SyncWaterfallHook } =
      await import('tapable');
    if (mode === 'sync') {
      const hook = new SyncWaterfallHook<[Fields]>(['event']);
      for (const handler of handlers) hook.tap('bench', handler as () => Fields);
      return (event) => hook.call(event);
    }
    const Hook = { void: AsyncParallelHook, modifying: AsyncSeriesWaterfallHook, claiming: AsyncSeriesBailHook }[mode];
    const hook = new (Hook as typeof AsyncSeriesBailHook)<[Fields], unknown>(['event']);
    for (const handler of handlers) {
      if (handler.constructor.name === 'AsyncFunction') hook.tapPromise('bench', handler as () => Promise<unknown>);
      else hook.tap('bench', handler);
    }
    return (event) => hook.promise(event);
  },
};

const cases: Record<string, () => unknown> = {};
for (const which of CASES) {
  for (const style of which.mode === 'sync' ? ['sync'] : ['sync', 'async']) {
    let calls = 0;
    const handlers = Array.from({ length: Number(count) }, (_, at): Handler => {
      const handler: Handler = (event) => (calls++, which.answer(event, at === Number(count) - 1));
      // eslint-disable-next-line @typescript-eslint/require-await -- an async function is the case being measured
      return style === 'sync' ? handler : async (event) => handler(event);
    });
    const fire = await CONTENDERS[contender]?.(which, handlers);
    assert(fire, `No contender is called ${contender}`);
    const result = (await fire(which.event())) as Fields;
    assert.equal(calls, handlers.length);
    for (const [field, value] of Object.entries(which.expected ?? {})) assert.deepEqual(result[field], value);
    cases[`${which.hook}, ${style}`] = () => fire(which.event());
  }
}
enter(cases);
