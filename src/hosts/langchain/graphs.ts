// LangGraph stores a run's input, and tells it to callbacks, before any middleware runs. It tells none that a run has failed.
// So this wraps the methods of its graphs, which stay as they were for a graph that has no mark of ours.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { ensureConfig, mergeConfigs, type RunnableConfig } from '@langchain/core/runnables';
import { isGraphBubbleUp, type StreamTransformer } from '@langchain/langgraph';
import { createAgent, type Runtime } from 'langchain';
import { shared } from '../../async/shared.js';
import { open, type Guards } from '../context.js';
import { callers, Run } from '../run.js';
import { maskedUpdate } from './update.js';

export type GuardsFor = (runtime: Runtime) => Guards;

type Start = (this: Graph, input: unknown, config?: RunnableConfig, more?: unknown) => AsyncGenerator;
type Step = { readonly updates: readonly { readonly values?: unknown }[] };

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

const marks = new WeakMap<object, GuardsFor>();
const runs = new AsyncLocalStorage<{ readonly guardsFor: GuardsFor; readonly run: Run }>();

const markOf = (graph: Graph): GuardsFor | undefined =>
  graph.streamTransformers?.map((mark) => marks.get(mark)).find(Boolean);
const runtimeOf = (graph: Graph, config?: RunnableConfig): Runtime =>
  ({ store: graph.store, ...mergeConfigs(graph.config, ensureConfig(config)) }) as Runtime;

async function masked(graph: Graph, update: unknown, config?: RunnableConfig): Promise<unknown> {
  const guardsFor = markOf(graph);
  if (!guardsFor) return update;
  const runtime = runtimeOf(graph, config);
  const guard = open(guardsFor(runtime));
  const left = await maskedUpdate(guard, update);
  if (left !== update && runtime.configurable?.__pregel_checkpointer && !callers.getStore())
    guard.warn(
      'A graph of yours had a message before its agent did, and may have stored it unmasked. Give the graph what maskInput gives',
    );
  return left;
}

const wrap = shared((graphs: Graph): Graph => {
  const { bulkUpdateState, _runLoop } = graphs;
  for (const name of STARTS) {
    const start = graphs[name];
    graphs[name] = async function* (input, config, more) {
      if (!markOf(this)) callers.getStore()?.onUnguarded?.();
      return (yield* start.call(this, await masked(this, input, config), config, more)) as unknown;
    };
  }
  graphs.bulkUpdateState = async function (config, steps) {
    const maskedStep = async (step: Step): Promise<Step> => {
      const updates = step.updates.map(async (one) => ({ ...one, values: await masked(this, one.values, config) }));
      return { ...step, updates: await Promise.all(updates) };
    };
    return bulkUpdateState.call(this, config, await Promise.all(steps.map(maskedStep)));
  };
  // Not the stream's end, which never comes if nobody reads it.
  graphs._runLoop = async function (given) {
    const guardsFor = markOf(this);
    if (!guardsFor) return _runLoop.call(this, given);
    const run = new Run(guardsFor(runtimeOf(this, given.config)), given.config.signal, callers.getStore());
    try {
      await runs.run({ guardsFor, run }, () => _runLoop.call(this, given));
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
export function markFor(guardsFor: GuardsFor): () => StreamTransformer<object> {
  // LangChain may have a copy of LangGraph to itself, and an app that uses `require` has another.
  imported ??= wrap(Object.getPrototypeOf(createAgent({ model: 'none' }).graph) as Graph);
  for (const [file, loaded] of Object.entries(createRequire(process.execPath).cache))
    if (COMMON_JS.test(file))
      wrap((loaded?.exports as { CompiledStateGraph: { prototype: Graph } }).CompiledStateGraph.prototype);
  const mark = (): StreamTransformer<object> => ({ init: () => ({}), process: () => true });
  marks.set(mark, guardsFor);
  return mark;
}

export function runOf(guardsFor: GuardsFor): Run {
  const current = runs.getStore();
  if (current?.guardsFor === guardsFor) return current.run;
  throw new TypeError(
    'guardMiddleware did not see this run start. Give it to createAgent as it is, and in a bundle, load LangChain with import',
  );
}
