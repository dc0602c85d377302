import { defer, map, type Observable, type OperatorFunction } from 'rxjs';
import * as z from 'zod';
import { safeLogger } from '../async/detached.js';
import { inOrder } from '../../operators/in-order.js';
import type { ModifyingRules } from '../../operators/modifying.js';
import type { AttributedDecision, Decision, Logger } from '../../operators/types.js';
import { alongside } from '../../operators/void.js';
import { callback, checkOptions } from '../messages/options.js';
import type { Catalog } from './catalog.js';
import type { Dispatcher } from './dispatcher.js';
import { toRegisteredHandler, type OnOptions, type RegisteredHandler } from './handler.js';
import { install, type Plugin } from './plugin.js';
import type { Rules } from './point.js';
import { attachRegistry, Registry } from './registry.js';
import { liveOnly, type Trace } from './trace.js';
import type { DispatchContext, Dispatched, EventOf, HookName, ModeOf, NameIn, On, ResultOf } from './types.js';

type Replacements = {
  readonly [Name in NameIn<'modifying'>]?: Omit<ModifyingRules<EventOf<Name>, ResultOf<Name>>, 'apply'>;
};

export interface HooksOptions<Own> {
  /** The agent and its plugins log here too. Default: the console. */
  readonly logger?: Logger;
  /** With `false`, a handler's failure rejects the dispatch, whatever its `onError`. */
  readonly catchErrors?: boolean;
  /**
   * Points of your own, and a built-in Modifying point's `merge`, `until` or `concurrent`. Neither `merge` nor `until`
   * can undo a veto. A point cannot be `concurrent` if its handlers see each other's rewrites, or can veto.
   *
   * A config file cannot declare points, so a program that has its own runs the gateway in its own server.
   */
  readonly points?: Own & Replacements;
}

export interface StageOptions<Event> {
  /** Gives the handlers' `ctx`. */
  readonly context?: (event: Event) => DispatchContext;
  /** Order then holds per key, so one slow key delays no other. */
  readonly key?: (event: Event) => unknown;
}

/** A registered handler, as `hooks.list()` shows it. */
export interface Registration extends Required<
  Pick<OnOptions, 'pluginId' | 'priority' | 'timeoutMs' | 'onError' | 'final'>
> {
  readonly hook: string;
  readonly matcher?: readonly string[];
  readonly expects?: OnOptions['expects'];
  readonly ifUnfired?: OnOptions['ifUnfired'];
  readonly shadow?: true;
  /** It has a stream twin. */
  readonly streams: boolean;
}

export interface Hooks<Own = unknown> {
  /**
   * Registers a handler and gives its remover. Throws on an unknown name, or an option that the point has no use for.
   *
   * @example
   * hooks.on('before_tool_call', () => ({ block: true }), { pluginId: 'no-shell', matcher: ['bash'] });
   */
  readonly on: On<Own>;
  /**
   * Registers a plugin, all or nothing, and gives the function that unloads it. `replace` is such a function: it is
   * called once the new plugin is in, so a reload has no unguarded moment, and a failed one keeps the old plugin.
   * With `shadow`, all its handlers are shadows, and it adds no tool or command.
   */
  use(plugin: Plugin<Own>, options?: { readonly replace?: () => void; readonly shadow?: boolean }): () => void;
  /**
   * Fires a point of any mode, and gives the merged result, or undefined if nobody answered. It waits for Void
   * handlers, and rejects if `ctx.signal` aborts. Given a turn's `ctx`, its traces carry that turn's `runId`.
   */
  dispatch<Name extends HookName<Own>>(
    name: Name,
    event: Dispatched<Name, Own>,
    ctx?: DispatchContext,
  ): Promise<ResultOf<Name, Own> | undefined>;
  /** Fires a Sync point: `{ message }` or `{ block: true }`. A point of your own gives its last answer. */
  dispatchSync<Name extends NameIn<'sync', Own>>(
    name: Name,
    event: Dispatched<Name, Own>,
    ctx?: DispatchContext,
  ): Name extends keyof Catalog ? ResultOf<Name> : ResultOf<Name, Own> | undefined;
  /**
   * The point as a cold operator, with one output per input, in input order. Unsubscribing cancels the handlers in
   * flight.
   *
   * A Void point passes the event on at once, and completes when its handlers have. The others emit `{ event, result
   * }`, where `event` has the handlers' rewrites. A veto is in `result`, and is never an error or a missing value.
   */
  stage<Name extends HookName<Own>, Event extends EventOf<Name, Own> = EventOf<Name, Own>>(
    name: Name,
    options?: StageOptions<Event>,
  ): OperatorFunction<Event, ModeOf<Name, Own> extends 'void' ? Event : Decision<Event, ResultOf<Name, Own>>>;
  /** The handlers of one point or of all, in running order. */
  list(name?: HookName<Own>): Registration[];
  /** Hot: one trace per handler call, but for those of a replay. It costs nothing while nobody subscribes. */
  readonly trace$: Observable<Trace>;
}

const hooksOptions = z.strictObject({
  logger: z.object({ warn: callback(), error: callback() }).optional(),
  catchErrors: z.boolean().optional(),
  points: z.record(z.string(), z.unknown()).optional(),
});
const useOptions = z.strictObject({ replace: callback<() => void>().optional(), shadow: z.boolean().optional() });
const stageOptions = z.strictObject({
  context: callback<StageOptions<unknown>['context']>().optional(),
  key: callback<StageOptions<unknown>['key']>().optional(),
});

/** Makes a registry of hooks, with the points of the catalog and any of your own. */
export function createHooks(options?: HooksOptions<unknown>): Hooks;
export function createHooks<Own>(options: HooksOptions<Own>): Hooks<Omit<Own, keyof Catalog>>;
export function createHooks(given: HooksOptions<unknown> = {}): Hooks {
  const { catchErrors = true, points = {} } = checkOptions('createHooks', hooksOptions, given);
  const logger = safeLogger(given.logger ?? console);
  const registry = new Registry(logger, catchErrors, points as Record<string, Partial<Rules>>);
  const hooks = {
    on(name: string, handler: unknown, options: OnOptions = {}) {
      // It belongs to no plugin, and may read the state of any.
      if (options.shadow) registry.shadows.sessions.states.remembered = true;
      return registry.add(toRegisteredHandler(name, registry.dispatcher(name).rules, handler, options, logger));
    },
    use(plugin: Plugin, options?: object) {
      const { replace, shadow } = checkOptions('hooks.use', useOptions, options);
      const unload = install(registry, plugin, { shadow });
      const { owners } = shadow ? registry.shadows.sessions.states : registry.states;
      const id = owners.get(unload);
      if ([...owners].some(([other, otherId]) => otherId === id && other !== unload && other !== replace)) {
        unload();
        throw new TypeError(
          `Two plugins with sessionState have the id ${id}, and would share it. Give each its own id`,
        );
      }
      replace?.();
      return unload;
    },
    dispatch: (name: string, event: unknown, ctx?: DispatchContext) =>
      new Promise((resolve, reject) => {
        const dispatcher = registry.dispatcher(name);
        const signal = ctx?.signal as AbortSignal | undefined;
        signal?.throwIfAborted();
        if (dispatcher.mode === 'sync') return resolve(decideNow(dispatcher, event, ctx).result);
        const decision$: Observable<AttributedDecision<unknown, unknown>> =
          dispatcher.mode === 'void' ? dispatcher.observe(event, ctx) : dispatcher.decide(event, ctx);
        let result: unknown;
        const subscription = decision$.subscribe({
          next: (decision) => (result = decision.result),
          error: reject,
          complete: () => resolve(result),
        });
        if (name === 'session_end') registry.states.unstored.delete((event as { sessionId: string }).sessionId);
        if (!signal || subscription.closed) return;
        const abort = (): void => {
          subscription.unsubscribe();
          reject(signal.reason as Error);
        };
        if (signal.aborted) return abort();
        signal.addEventListener('abort', abort);
        subscription.add(() => signal.removeEventListener('abort', abort));
      }),
    dispatchSync(name: string, event: unknown, ctx?: DispatchContext) {
      const dispatcher = registry.dispatcher(name);
      if (dispatcher.mode !== 'sync') throw new TypeError(`${name} is not a Sync point: use await hooks.dispatch()`);
      return decideNow(dispatcher, event, ctx).result;
    },
    stage(name: string, options?: object): OperatorFunction<unknown, unknown> {
      const { context, key } = checkOptions('hooks.stage', stageOptions, options);
      const dispatcher = registry.dispatcher(name);
      if (dispatcher.mode === 'void')
        return alongside((event) => defer(() => dispatcher.observe(event, context?.(event))));
      if (dispatcher.mode === 'sync') return map((event) => decideNow(dispatcher, event, context?.(event)));
      return inOrder((event) => dispatcher.decide(event, context?.(event)), key);
    },
    list: (name?: string) =>
      (name ? [registry.dispatcher(name)] : [...registry.dispatchers.values()]).flatMap(({ all }) => all.map(describe)),
    trace$: liveOnly(registry.tracing.brief),
  };
  attachRegistry(hooks, registry);
  return hooks as Hooks;
}

/** The catalog's Sync points always answer with the message or the veto, so that a caller has nothing to merge. */
function decideNow(dispatcher: Dispatcher, input: unknown, ctx?: DispatchContext): Decision<unknown, unknown> {
  const { event, result, stoppedBy } = dispatcher.decideNow(input, ctx);
  if (!dispatcher.builtIn) return { event, result };
  return {
    event,
    result: stoppedBy === undefined ? { message: (event as { message: unknown }).message } : { block: true },
  };
}

function describe(handler: RegisteredHandler): Registration {
  const { hook, pluginId, priority, timeoutMs, onError, final, matcher, expects, ifUnfired, stream } = handler;
  const given = { ...(matcher && { matcher }), ...(expects && { expects }), ...(ifUnfired && { ifUnfired }) };
  return {
    hook,
    pluginId,
    priority,
    timeoutMs,
    onError,
    final,
    ...given,
    ...(handler.shadow && { shadow: true }),
    streams: !!stream,
  };
}
