import type * as AsyncHooks from 'node:async_hooks';

interface Modules {
  'node:async_hooks': typeof AsyncHooks;
  'node:module': { syncBuiltinESMExports(): void };
  'node:timers': object;
  'node:timers/promises': object;
  'node:worker_threads': { MessageChannel: typeof MessageChannel };
}

interface Host {
  process?: { getBuiltinModule?(id: string): unknown };
}

/** One of Node's modules, or nothing in a browser. An import would keep its user out of a browser's bundle. */
export const nodeModule = <Id extends keyof Modules>(id: Id): Modules[Id] | undefined =>
  (globalThis as Host).process?.getBuiltinModule?.(id) as Modules[Id] | undefined;
