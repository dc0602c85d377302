// LangGraph stores a run's input, and tells it to callbacks, before any middleware runs. It tells none that a run has failed.
// So this wraps the methods of its graphs, which stay as they were for a graph that has no mark of ours.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { ensureConfig, mergeConfigs, type RunnableConfig } from '@langchain/core/runnables';
import { isGraphBubbleUp, type StreamTransformer } from '@langchain/langgraph';
import { createAgent, type Runtime } from 'langchain';
import { shared } from '../../async/shared.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { registryOf } from '../../hooks/registry.js';
import { fieldsOf } from '../../messages/json.js';
import { open, type Guards } from '../context.js';
import { callers, Run } from '../run.js';
import { hasUserMessage, maskedInput, maskedStep, maskedUpdate, type Mask, type Step } from './input.js';

/** What a `ctx` function is told of a run. */
export type RunSettings<Context = unknown> = Pick<Runtime<Context>, 'context' | 'configurable' | 'store'>;

/** What a graph's mark stands for. */
export interface Guarding {
  readonly hooks: Hooks;
  readonly guardsFor: (settings: RunSettings) => Guards;
}

type Start = (this: Graph, input: unknown, config?: RunnableConfig, more?: unknown) => AsyncGenerator;

interface Graph extends Record<(typeof STARTS)[number], Start> {
  readonly config?: RunnableConfig;
  readonly store?: unknown;
  readonly streamTransformers?: readonly object[];
  bulkUpdateState: (this: Graph, config: RunnableConfig, steps: readonly Step[]) => Promise<unknown>;
  _runLoop: (this: Graph, run: { readonly config: RunnableConfig }) => Promise<void>;
}

/** Every run goes through the first. The others put the input into their first event by themselves. */
const STARTS = ['_streamIterator', '_streamEventsV1', '_streamEventsV2'] as const;
const COMMON_JS = /@langchain[\\/]langgraph[\\/]dist[\\/]graph[\\/]state\.cjs$/;

const RAW_IN_GRAPH =
  'A graph of yours had a message before its agent did, and may have stored it unmasked. Give the graph what maskInput gives';

const marks = new WeakMap<object, Guarding>();
const runs = new AsyncLocalStorage<{ readonly guarding: Guarding; readonly run: Run }>();

const guardingOf = (graph: Graph): Guarding | undefined =>
  graph.streamTransformers?.map((mark) => marks.get(mark)).find(Boolean);
const settingsOf = (graph: Graph, config?: RunnableConfig): RunnableConfig & RunSettings =>
  ({ store: graph.store, ...mergeConfigs(graph.config, ensureConfig(config)) }) as RunnableConfig & RunSettings;
/** Only a guarded tool is among the `callers`. Any other's call is the input of the task that starts this run. */
const isInTool = ({ configurable }: RunnableConfig): boolean =>
  callers.getStore() !== undefined ||
  'lg_tool_call' in fieldsOf(fieldsOf(configurable?.__pregel_scratchpad).currentTaskInput);

function maskFor(graph: Graph, config?: RunnableConfig): Mask | undefined {
  const guarding = guardingOf(graph);
  if (!guarding || registryOf(guarding.hooks).states.maskers.size === 0) return undefined;
  return async (update) => {
    // The config of an update may lack what a `ctx` function reads, so that is asked only if it must be.
    if (!hasUserMessage(update)) return update;
    const settings = settingsOf(graph, config);
    const guard = open(guarding.guardsFor(settings));
    const left = await maskedUpdate(guard, update);
    if (left !== update && settings.configurable?.__pregel_checkpointer && !isInTool(settings))
      guard.warn(RAW_IN_GRAPH);
    return left;
  };
}

const wrap = shared((graphs: Graph): Graph => {
  const { bulkUpdateState, _runLoop } = graphs;
  for (const name of STARTS) {
    const start = graphs[name];
    graphs[name] = async function* (input, config, more) {
      if (!guardingOf(this)) callers.getStore()?.onUnguarded?.();
      const mask = maskFor(this, config);
      return (yield* start.call(this, mask ? await maskedInput(mask, input) : input, config, more)) as unknown;
    };
  }
  graphs.bulkUpdateState = async function (config, steps) {
    const mask = maskFor(this, config);
    return bulkUpdateState.call(
      this,
      config,
      mask ? await Promise.all(steps.map((step) => maskedStep(mask, step))) : steps,
    );
  };
  // Not the stream's end, which never comes if nobody reads it.
  graphs._runLoop = async function (given) {
    const guarding = guardingOf(this);
    if (!guarding) return _runLoop.call(this, given);
    const settings = settingsOf(this, given.config);
    const run = new Run(guarding.guardsFor(settings), given.config.signal, isInTool(settings));
    try {
      await runs.run({ guarding, run }, () => _runLoop.call(this, given));
      run.end();
    } catch (error) {
      run.end(isGraphBubbleUp(error) ? undefined : error);
      throw error;
    }
  };
  return graphs;
});

let imported: Graph | undefined;

/** Gives the mark of a guarded agent. It is a transformer, since a graph shows nothing else of its middleware. */
export function markFor(guarding: Guarding): () => StreamTransformer<object> {
  // LangChain may have a copy of LangGraph to itself, and an app that uses `require` has another.
  imported ??= wrap(Object.getPrototypeOf(createAgent({ model: 'none' }).graph) as Graph);
  for (const [file, loaded] of Object.entries(createRequire(process.execPath).cache))
    if (COMMON_JS.test(file))
      wrap((loaded?.exports as { CompiledStateGraph: { prototype: Graph } }).CompiledStateGraph.prototype);
  const mark = (): StreamTransformer<object> => ({ init: () => ({}), process: () => true });
  marks.set(mark, guarding);
  return mark;
}

export function runOf(guarding: Guarding): Run {
  const current = runs.getStore();
  if (current?.guarding === guarding) return current.run;
  throw new TypeError(
    'guardMiddleware did not see this run start. Run the agent that createAgent gave, or its graph, and in a bundle, load LangChain with import',
  );
}
