import type { TeardownLogic } from 'rxjs';
import type { Run } from './run.js';
import type { Runtime } from './runtime.js';

/** What aborting a session aborts: its running turn, and its subagents at any depth. */
export function runsIn({ running, descendants }: Runtime, sessionKey: string): Run[] {
  return [running.get(sessionKey) ?? [], [...(descendants.get(sessionKey) ?? [])]].flat();
}

/** One listener per signal, however many turns follow it: past ten, Node warns of a leak. */
class Followers extends Set<Run> {
  handleEvent(): void {
    for (const run of this) run.abort();
  }
}

const following = new WeakMap<AbortSignal, Followers>();

/** Aborts the run when the signal does, until torn down. */
export function follow(run: Run, signal: AbortSignal | undefined): TeardownLogic {
  if (!signal) return undefined;
  if (signal.aborted) return void run.abort();
  const runs = following.get(signal) ?? new Followers();
  following.set(signal, runs);
  if (runs.size === 0) signal.addEventListener('abort', runs);
  runs.add(run);
  return () => {
    if (runs.delete(run) && runs.size === 0) signal.removeEventListener('abort', runs);
  };
}
