import type { Hooks } from '../hooks/create-hooks.js';
import { holdersIn, registryOf } from '../hooks/registry.js';
import type { HookName } from '../hooks/types.js';
import type { Pipeline } from './protocol.js';

/** Gives a reader of the pipeline as registered. It gives one object until that changes, so runs can share it. */
export function pipelineReader(hooks: Pick<Hooks, 'list'>): () => Pipeline {
  const registry = registryOf(hooks);
  const dispatchers = [...registry.dispatchers.values()];
  let lists: unknown[] = [];
  let pipeline: Pipeline = [];

  return () => {
    if (dispatchers.every(({ handlers }, at) => handlers === lists[at])) return pipeline;
    lists = dispatchers.map(({ handlers }) => handlers);
    const holders = new Set<unknown>(holdersIn(registry.points));
    pipeline = dispatchers.map(({ policy: { name }, rules: { mode, about }, handlers }) => ({
      hook: name,
      mode,
      about,
      handlers: hooks.list(name as HookName).map((handler, at) => ({ ...handler, holds: holders.has(handlers[at]) })),
    }));
    return pipeline;
  };
}
