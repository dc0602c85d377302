import { defer, filter, mergeMap, of, takeUntil, tap, type Observable } from 'rxjs';
import { frozenCopy } from '../hooks/copy.js';
import type { Outcome } from './events.js';
import { commandIn, excessOf, type InboundMessage } from './inbound.js';
import type { SendOptions } from './options.js';
import { perform } from './perform.js';
import { Run } from './run.js';
import type { Runtime } from './runtime.js';
import type { Stage } from './stages/stage.js';

export interface Admission extends SendOptions {
  /** The parent does not wait for this turn, and keeps its slot. */
  readonly background?: boolean;
  /** Work on a session that is no message's turn, and has no `turn_start` or `turn_end`. */
  readonly chore?: boolean;
}

/** A turn with its ids and its context. Nothing has happened to it until it is given to `admit`. */
export function prepareRun(runtime: Runtime, message: InboundMessage, { parent, runId }: SendOptions): Run {
  const lineage = parent?.sessionKey === undefined ? [] : [...(parent.lineage ?? []), parent.sessionKey];
  const refusal = excessOf(message, runtime.limits);
  // Frozen, since its metadata is what guards decide by. One that is past a limit is not worth copying.
  const run = new Run(
    runtime,
    refusal ? message : frozenCopy(message),
    runId ?? runtime.newId(),
    Object.freeze(lineage),
  );
  run.refusal = refusal;
  return run;
}

function refusalOf({ runtime, ctx: { sessionKey, lineage } }: Run): string | undefined {
  const { limits, lanes, slots } = runtime;
  // A turn that `close` waits for may still need children of its own.
  if (runtime.closed && !lineage.some((key) => runtime.running.has(key))) return 'The agent is closed';
  if (lineage.includes(sessionKey)) return `A turn on ${sessionKey} would wait for its own ancestor`;
  if (lineage.length > limits.depth) return `Turns nest deeper than ${limits.depth} (limits.depth)`;
  if (runtime.voidHandlers >= limits.voidHandlers)
    return `${limits.voidHandlers} Void handlers are in flight (limits.voidHandlers)`;
  const behind = lanes.isBusy(sessionKey);
  if (behind && lanes.waitingIn(sessionKey) >= limits.queuedPerSession) {
    return `${limits.queuedPerSession} turns are queued in ${sessionKey} (limits.queuedPerSession)`;
  }
  if ((behind || slots.running >= limits.concurrentTurns) && runtime.queued >= limits.queuedTotal) {
    return `${limits.queuedTotal} turns are queued (limits.queuedTotal)`;
  }
  return undefined;
}

/** What aborting a session aborts: its running turn and its subagents. */
export function runsIn({ running, children }: Runtime, sessionKey: string): Run[] {
  return [running.get(sessionKey) ?? [], [...(children.get(sessionKey) ?? [])]].flat();
}

function follow(run: Run, signal: AbortSignal | undefined): () => void {
  const abort = (): void => void run.abort();
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  return () => signal?.removeEventListener('abort', abort);
}

/** Queues a turn in its session's lane and performs it. `then` hears the outcome, after `turn_end`. */
export function admit(run: Run, pipe: Stage, admission: Admission, then?: (outcome: Outcome) => void): void {
  const { runtime, ctx, message, slot } = run;
  const { sessionKey, runId } = ctx;
  const { parent, signal, background, chore } = admission;
  const conclude = (verdict: Omit<Outcome, 'runId'>): void => {
    const outcome = { ...verdict, runId };
    if (!chore) run.emit('turn_end', { outcome, ...(run.usage && { usage: run.usage }) });
    run.listener = undefined;
    then?.(outcome);
  };

  // `/stop` is for when too much is running, so no limit on the queue applies to it.
  const stop = !run.refusal && !runtime.closed && ctx.lineage.length === 0 && commandIn(message)?.name === 'stop';
  const running = runtime.running.get(parent?.sessionKey ?? sessionKey);
  const takeBack = parent && !background && running?.ctx.runId === parent.runId ? running?.slot.lend() : undefined;
  const reason = run.refusal ?? (stop ? undefined : refusalOf(run));
  if (reason !== undefined) {
    takeBack?.();
    return conclude({ status: 'rejected', reason });
  }

  const unfollow = [follow(run, signal), follow(run, parent?.signal)];
  let started = false;
  const start = (): Observable<unknown> => {
    started = true;
    runtime.queued--;
    if (!chore) {
      const { trigger, channel } = ctx;
      run.emit('turn_start', { trigger, channel, parentRunId: parent?.runId, traceparent: message.traceparent });
      if (run.watched) run.emitRaw({ type: 'turn_input', runId, sessionKey, message });
    }
    return perform(run, pipe).pipe(tap(end));
  };
  // Told while the lane is still held, so that one turn's end always comes before the next one's start.
  const end = (verdict: Omit<Outcome, 'runId'>): void => {
    if (runtime.running.get(sessionKey) === run) runtime.running.delete(sessionKey);
    for (const undo of unfollow) undo();
    takeBack?.();
    conclude(verdict);
  };
  const inLane$ = defer(() => {
    runtime.running.set(sessionKey, run);
    return stop ? of(undefined) : slot.ready(ctx.lineage.length > 0);
  }).pipe(mergeMap(start));

  // Known before it is queued, and acted on after: the aborted turn frees the lane for whoever is first in it.
  const stopping = stop ? runsIn(runtime, sessionKey) : [];
  run.stopped = stopping.length > 0;
  runtime.queued++;
  runtime.detach(
    runtime.lanes.run(sessionKey, inLane$, stop).pipe(
      // A turn that has started is ended by its owner, which has tidying to do first.
      takeUntil(run.aborted$.pipe(filter(() => !started))),
      tap({
        complete: () => {
          if (started) return;
          runtime.queued--;
          end({ status: 'aborted' });
        },
        finalize: () => slot.release(),
      }),
    ),
  );
  for (const other of stopping) other.abort();
}
