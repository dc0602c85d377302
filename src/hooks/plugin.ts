import { ReplaySubject, takeUntil, type Observable } from 'rxjs';
import { runDetached } from '../async/detached.js';
import { isThenable } from '../async/wait.js';
import type { Logger } from '../../operators/types.js';
import type { TurnContext } from '../messages/context.js';
import type { SdkTool } from '../messages/sdk-tool.js';
import { checkTool, type AnyTools, type Tools } from '../messages/tool.js';
import { commandName, type Command } from './command.js';
import { toRegisteredHandler } from './handler.js';
import type { Registry } from './registry.js';
import type { EarlierCall } from './state/calls.js';
import { PluginState, type InSession } from './state/plugin-state.js';
import type { Masker } from './state/session-state.js';
import type { Trace } from './trace.js';
import type { On } from './types.js';

/* eslint-disable @typescript-eslint/unified-signatures -- from a union, TypeScript infers no tool's arguments */
export interface AddTools {
  <Arguments>(tools: (ctx: TurnContext) => Tools<Arguments, SdkTool>): () => void;
  <Arguments>(tools: Tools<Arguments, SdkTool>): () => void;
  <Arguments>(tools: Tools<Arguments, SdkTool> | ((ctx: TurnContext) => Tools<Arguments, SdkTool>)): () => void;
}
/* eslint-enable @typescript-eslint/unified-signatures */

/** What a plugin registers through. Each registration gives its own remover, and all go when the plugin is unloaded. */
export interface PluginApi<Own = unknown> {
  readonly id: string;
  /**
   * It is only being tried. If it has effects of its own, such as writing a file, it should leave them out.
   *
   * A shadow adds no tool, command, route or system event. Its services run, with `shadow/` in the state folder as
   * their own. As shadows, `budget` has counts of its own and aborts nothing, `redact` leaves tool calls alone, and
   * `audit` writes nothing.
   */
  readonly shadow: boolean;
  readonly logger: Logger;
  readonly on: On<Own>;
  /** Hot: the traces of every plugin's handlers, in a replay too. It completes when this plugin is unloaded. */
  readonly trace$: Observable<Trace>;
  /**
   * Offers tools to every agent on these hooks. A function is asked once per turn, and types its tools with
   * `defineTool`.
   */
  readonly addTools: AddTools;
  /** Adds a slash command. */
  readonly addCommand: (name: string, command: Command) => () => void;
  /**
   * Gives the function from a handler's `ctx` to this plugin's own value in that session. Change the value in place: it
   * is stored before the next tool runs or message is sent, and lasts until the session is reset or forgotten.
   *
   * It can hold plain data, `Map`, `Set` and `Date`, and anything else fails the handler. It is kept under the plugin's
   * id and the order of its `sessionState` calls, so keep both when you change the plugin. To count calls, use
   * `earlierCalls`: a handler cannot tell whether the call that it lets through will run.
   *
   * @example
   * const stateOf = api.sessionState(() => ({ seen: new Set<string>() }));
   * api.on('after_tool_call', ({ toolName }, ctx) => stateOf(ctx).seen.add(toolName));
   */
  readonly sessionState: <State>(initial: () => State) => (ctx: InSession) => State;
  /**
   * Gives the function from a handler's `ctx` to the session's calls of these tools, oldest first: all that ran or may
   * still run, except the one being judged. Their calls are then judged one at a time, though they still wait for
   * approvals, and run, side by side.
   *
   * Calls are recorded only while a plugin asks about their tool, so a rule that you add does not see those from
   * before. Compaction keeps them all, so a turn's cost grows slowly with their number.
   *
   * @example
   * const earlier = api.earlierCalls(['refund']);
   * api.on('before_tool_call', (_call, ctx) => ({ block: earlier(ctx).length >= 3 }), { matcher: ['refund'] });
   */
  readonly earlierCalls: (tools: readonly string[]) => (ctx: InSession) => readonly EarlierCall[];
  readonly onUnload: (dispose: () => unknown) => void;
}

const REMEMBER = Symbol('turnstream.remember');

/** For a built-in plugin that keeps tables, which its handlers reach through `stateOf(ctx)`. `masker` covers all state. */
export const remember = (api: object, masker?: Masker): void =>
  (api as { [REMEMBER]: (masker?: Masker) => void })[REMEMBER](masker);

/**
 * A function, whose name is its id, or an object. Registering is synchronous, so that it is all or nothing. With points
 * of your own, type it as `Plugin<typeof points>`.
 */
export type Plugin<Own = unknown> =
  ((api: PluginApi<Own>) => unknown) | { readonly id: string; readonly register: (api: PluginApi<Own>) => unknown };

/** Runs a plugin's registration and gives the function that undoes it. If it throws, nothing of it is left. */
export function install(registry: Registry, plugin: Plugin, { shadow = false } = {}): () => void {
  const { logger } = registry;
  const { id, register } = identify(plugin);
  const removers = new Set<() => void>();
  const disposers: (() => unknown)[] = [];
  const unloaded$ = new ReplaySubject<void>(1);
  const { sessions } = registry.shadows;
  const states = shadow ? sessions.states : registry.states;
  const state = new PluginState(states, id, shadow, logger);
  let loaded = true;

  const keep = (add: () => unknown, remove: () => unknown): (() => void) => {
    if (!loaded) throw new Error(`The plugin ${id} has been unloaded, and can register nothing more`);
    const remover = (): void => void (removers.delete(remover) && remove());
    add();
    removers.add(remover);
    return remover;
  };
  const keepIn = <Item>(set: Set<Item>, item: Item): (() => void) =>
    keep(
      () => set.add(item),
      () => set.delete(item),
    );

  /** A shadow's offer is checked as any other, and then made to nobody. */
  const offer = <Item>(set: Set<Item>, item: Item): (() => void) => keepIn(shadow ? new Set() : set, item);

  const unload = (): void => {
    loaded = false;
    unloaded$.next();
    for (const remove of removers) remove();
    for (const dispose of disposers.splice(0).reverse()) runDetached(`Unloading ${id}`, logger, dispose);
  };

  const api: PluginApi & { [REMEMBER]: (masker?: Masker) => void } = {
    id,
    shadow,
    logger,
    trace$: registry.tracing.brief.stream.pipe(takeUntil(unloaded$)),
    on: (name, handler, options) => {
      const { rules } = registry.dispatcher(name);
      const settled = { ...options, pluginId: id, ...(shadow && { shadow }) };
      const given = toRegisteredHandler(name, rules, handler, settled, logger);
      if (given.shadow) state.hasShadowIn(sessions.states);
      const guardsCalls = name === 'before_tool_call' && given.onError === 'block';
      const registered = Object.assign(
        given,
        { handler: state.wrap(given.handler, guardsCalls) },
        shadow && { standsIn: true as const },
      );
      let remove: () => void;
      return keep(
        () => (remove = registry.add(registered)),
        () => remove(),
      );
    },
    addTools: (tools: AnyTools | ((ctx: TurnContext) => AnyTools)) => {
      if (typeof tools !== 'function') for (const [name, tool] of Object.entries(tools)) checkTool(name, tool);
      const toolsFor = (ctx: TurnContext): AnyTools => (typeof tools === 'function' ? tools(ctx) : tools);
      return offer(registry.toolSources, { pluginId: id, toolsFor });
    },
    addCommand: (name, command) => offer(registry.commands, { pluginId: id, name: commandName(name), command }),
    sessionState(initial) {
      const stateOf = state.sessionState(initial);
      keep(
        () => states.owners.set(unload, id),
        () => states.owners.delete(unload),
      );
      return stateOf;
    },
    earlierCalls(given) {
      if (
        !Array.isArray(given) ||
        given.length === 0 ||
        !given.every((name) => typeof name === 'string' && name.trim())
      )
        throw new TypeError(
          `earlierCalls takes a list of tools' names, such as ['refund'], not ${JSON.stringify(given)}`,
        );
      const tools = [...(given as string[])];
      keepIn(states.watchers, tools);
      return state.earlierCalls(tools);
    },
    [REMEMBER](masker) {
      state.remember();
      if (masker) keepIn(shadow ? sessions.maskers : states.maskers, masker);
    },
    onUnload: (dispose) => void keep(() => disposers.push(dispose), Boolean),
  };

  try {
    const returned = register(api);
    if (isThenable(returned)) {
      returned.then(undefined, () => undefined);
      throw new TypeError(`The plugin ${id} registers asynchronously. Do its waiting first, or inside its handlers`);
    }
  } catch (error) {
    unload();
    throw error;
  }
  return unload;
}

function identify(plugin: Plugin | undefined): { id: string; register: (api: PluginApi) => unknown } {
  if (typeof plugin === 'function') return { id: plugin.name || 'anonymous', register: plugin };
  if (typeof plugin?.register === 'function' && plugin.id)
    return { id: plugin.id, register: (api) => plugin.register(api) };
  throw new TypeError('A plugin is a function (api) => void, or an object { id, register(api) }');
}
