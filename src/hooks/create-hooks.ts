import { defer, map, type Observable, type OperatorFunction } from 'rxjs';
import { inOrder } from '../../operators/in-order.js';
import type { ModifyingRules } from '../../operators/modifying.js';
import type { Decision, Logger, Ruling } from '../../operators/types.js';
import { alongside } from '../../operators/void.js';
import type { Catalog } from './catalog.js';
import { attachEngine, Engine } from './engine.js';
import { toListener, type Listener, type ListenerOptions } from './listener.js';
import { install, type Plugin } from './plugin.js';
import type { Rules } from './point.js';
import type { Station } from './station.js';
import type { Trace } from './trace.js';
import type { DispatchContext, Dispatched, EventOf, HookName, ModeOf, NameIn, On, ResultOf } from './types.js';

type Replacements = {
  readonly [Name in NameIn<'modifying'>]?: Omit<ModifyingRules<EventOf<Name>, ResultOf<Name>>, 'apply'>;
};

export interface HooksOptions<Own> {
  /** Default: the console. */
  readonly logger?: Logger;
  /** With `false`, a handler's failure rejects the dispatch, whatever its `onError`. */
  readonly catchErrors?: boolean;
  /** Points of your own, and replacements for a built-in point's `merge` or `until`. */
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
  Pick<ListenerOptions, 'pluginId' | 'priority' | 'timeoutMs' | 'onError' | 'final'>
> {
  readonly hook: string;
  readonly matcher?: readonly string[];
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
   */
  use(plugin: Plugin<Own>, options?: { readonly replace?: () => void }): () => void;
  /** Fires a point of any mode, and gives the merged result, or undefined. Rejects if `ctx.signal` aborts. */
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
   * The point as a cold operator, with one output per input, in input order. A Void point passes the event on at
   * once; the others emit `{ event, result }`. Unsubscribing cancels the handlers in flight.
   */
  stage<Name extends HookName<Own>, Event extends EventOf<Name, Own> = EventOf<Name, Own>>(
    name: Name,
    options?: StageOptions<Event>,
  ): OperatorFunction<Event, ModeOf<Name, Own> extends 'void' ? Event : Decision<Event, ResultOf<Name, Own>>>;
  /** The handlers of one point or of all, in running order. */
  list(name?: HookName<Own>): Registration[];
  /** Hot: one trace per handler call. It costs nothing while nobody subscribes. */
  readonly trace$: Observable<Trace>;
}

/** Makes a registry of hooks, with the 36 points of the catalog and any of your own. */
export function createHooks(options?: HooksOptions<unknown>): Hooks;
export function createHooks<Own>(options: HooksOptions<Own>): Hooks<Omit<Own, keyof Catalog>>;
export function createHooks({ logger = console, catchErrors = true, points = {} }: HooksOptions<unknown> = {}): Hooks {
  const engine = new Engine(logger, catchErrors, points as Record<string, Partial<Rules>>);
  const hooks = {
    on(name: string, handler: unknown, options: ListenerOptions = {}) {
      const station = engine.station(name);
      const listener = toListener(name, station.rules, handler, options, logger);
      station.add(listener);
      return () => station.remove(listener);
    },
    use(plugin: Plugin, { replace }: { replace?: () => void } = {}) {
      const unload = install(engine, plugin);
      replace?.();
      return unload;
    },
    dispatch: (name: string, event: unknown, ctx?: DispatchContext) =>
      new Promise((resolve, reject) => {
        const station = engine.station(name);
        const signal = ctx?.signal as AbortSignal | undefined;
        signal?.throwIfAborted();
        if (station.mode === 'sync') return resolve(decideNow(station, event, ctx).result);
        const ruling$: Observable<Ruling<unknown, unknown>> =
          station.mode === 'void' ? station.observe(event, ctx) : station.decide(event, ctx);
        let result: unknown;
        const subscription = ruling$.subscribe({
          next: (ruling) => (result = ruling.result),
          error: reject,
          complete: () => resolve(result),
        });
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
      const station = engine.station(name);
      if (station.mode !== 'sync') throw new TypeError(`${name} is not a Sync point: use await hooks.dispatch()`);
      return decideNow(station, event, ctx).result;
    },
    stage(name: string, { context, key }: StageOptions<unknown> = {}): OperatorFunction<unknown, unknown> {
      const station = engine.station(name);
      if (station.mode === 'void') return alongside((event) => defer(() => station.observe(event, context?.(event))));
      if (station.mode === 'sync') return map((event) => decideNow(station, event, context?.(event)));
      return inOrder((event) => station.decide(event, context?.(event)), key);
    },
    list: (name?: string) =>
      (name ? [engine.station(name)] : [...engine.stations.values()]).flatMap(({ listeners }) =>
        listeners.map(describe),
      ),
    trace$: engine.tracing.brief.stream,
  };
  attachEngine(hooks, engine);
  return hooks as Hooks;
}

/** The catalog's Sync points always answer with the message or the veto, so that a caller has nothing to merge. */
function decideNow(station: Station, input: unknown, ctx?: DispatchContext): Decision<unknown, unknown> {
  const { event, result, stoppedBy } = station.decideNow(input, ctx);
  if (!station.builtIn) return { event, result };
  return {
    event,
    result: stoppedBy === undefined ? { message: (event as { message: unknown }).message } : { block: true },
  };
}

function describe({ hook, pluginId, priority, timeoutMs, onError, final, matcher, stream }: Listener): Registration {
  return { hook, pluginId, priority, timeoutMs, onError, final, ...(matcher && { matcher }), streams: !!stream };
}
