import { holdersIn } from '../agent/outbound/live.js';
import type { Hooks } from '../hooks/create-hooks.js';
import { engineOf } from '../hooks/engine.js';
import type { HookName } from '../hooks/types.js';
import type { Pipeline } from './protocol.js';

/** Gives a reader of the pipeline as registered. It gives one object until that changes, so runs can share it. */
export function pipelineReader(hooks: Pick<Hooks, 'list'>): () => Pipeline {
  const engine = engineOf(hooks);
  const stations = [...engine.stations.values()];
  let lists: unknown[] = [];
  let pipeline: Pipeline = [];

  return () => {
    if (stations.every(({ listeners }, at) => listeners === lists[at])) return pipeline;
    lists = stations.map(({ listeners }) => listeners);
    const holders = new Set<unknown>(holdersIn(engine.at));
    pipeline = stations.map(({ policy: { name }, rules: { mode, about }, listeners }) => ({
      hook: name,
      mode,
      about,
      handlers: hooks.list(name as HookName).map((handler, at) => ({ ...handler, holds: holders.has(listeners[at]) })),
    }));
    return pipeline;
  };
}
