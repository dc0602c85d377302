import { fromEvent, share, type Observable, type Subscription } from 'rxjs';
import type { Run } from './run.js';
import type { Runtime } from './runtime.js';

/** What aborting a session aborts: its running turn, and its subagents at any depth. */
export function runsIn({ running, descendants }: Runtime, sessionKey: string): Run[] {
  return [running.get(sessionKey) ?? [], [...(descendants.get(sessionKey) ?? [])]].flat();
}

/** One listener per signal, however many turns follow it: past ten, Node warns of a leak. */
const aborts = new WeakMap<AbortSignal, Observable<unknown>>();

/** Aborts the run when the signal does, until unsubscribed. */
export function follow(run: Run, signal: AbortSignal | undefined): Subscription | undefined {
  if (!signal) return undefined;
  if (signal.aborted) return void run.abort();
  let abort$ = aborts.get(signal);
  if (!abort$) aborts.set(signal, (abort$ = fromEvent(signal, 'abort').pipe(share())));
  return abort$.subscribe(() => run.abort());
}
