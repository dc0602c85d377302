// The one way to whatever keeps a session's text outside the store.
import { registryOf, type Registry } from './registry.js';

/** Why sessions are erased: someone asked, they were idle, or another gateway has forgotten them. */
export type Occasion = 'request' | 'idle' | 'elsewhere';

/** It may be called again for the same sessions, and for some of which it has nothing. */
export type Eraser = (sessionKeys: readonly string[], occasion: Occasion) => void | Promise<void>;

/** Says when each of these keys was last forgotten, by any process. It leaves out those that never were. */
export type ForgottenAt = (sessionKeys: readonly string[]) => Promise<ReadonlyMap<string, number>>;

/** For what outlasts the process: erases the sessions that were forgotten without its eraser being called. */
export type CatchUp = (forgottenAt: ForgottenAt) => Promise<void>;

const erasers = new WeakMap<Registry, Map<Eraser, CatchUp | undefined>>();

/** Has every agent on these hooks wait for `eraser` when it forgets a session. Gives the remover. */
export function onForget(hooks: object, eraser: Eraser, catchUp?: CatchUp): () => void {
  const registry = registryOf(hooks);
  const all = erasers.get(registry) ?? new Map<Eraser, CatchUp | undefined>();
  erasers.set(registry, all.set(eraser, catchUp));
  return () => void all.delete(eraser);
}

/** Rejects if one failed, but only after all have ended, so that one place cannot shield the others. */
async function allEnded(work: readonly Promise<void>[]): Promise<void> {
  for (const end of await Promise.allSettled(work)) if (end.status === 'rejected') throw end.reason;
}

export async function erase(registry: Registry, sessionKeys: readonly string[], occasion: Occasion): Promise<void> {
  for (const masker of registry.states.maskers) masker.erase(sessionKeys, registry.states);
  registry.shadows.sessions.forget(sessionKeys);
  await allEnded([...(erasers.get(registry)?.keys() ?? [])].map(async (eraser) => eraser(sessionKeys, occasion)));
}

export const eraseMissed = (registry: Registry, forgottenAt: ForgottenAt): Promise<void> =>
  allEnded([...(erasers.get(registry)?.values() ?? [])].map(async (catchUp) => catchUp?.(forgottenAt)));
