// A turn's way in: refused, or queued in its session's lane, given a slot, performed and concluded.
import { defer, EMPTY, Subscription, type Observable } from 'rxjs';
import { amend } from '../../operators/amend.js';
import { after, READY } from '../../operators/ready.js';
import { frozenCopy } from '../hooks/copy.js';
import { follow, runsIn } from './abort.js';
import type { Outcome } from './events.js';
import { commandIn, excessOf, type InboundMessage } from './inbound.js';
import type { SendOptions } from './options.js';
import { perform, type Verdict } from './perform.js';
import { refusalOf } from './refusal.js';
import { Run } from './run.js';
import type { Runtime } from './runtime.js';
import type { Stage } from './stages/stage.js';

export interface Terms extends SendOptions {
  /** The parent does not wait for this turn, and keeps its slot. */
  readonly background?: boolean;
  /** The turn that spawned this one. Its abort frees slots before it reaches any signal. */
  readonly spawner?: Run;
  /** Work on a session that is no message's turn, and has no `turn_start` or `turn_end`. */
  readonly chore?: boolean;
}

/** A turn with its ids and its context. Nothing has happened to it until it is given to `admit`. */
export function prepareRun(runtime: Runtime, message: InboundMessage, { parent, runId }: SendOptions): Run {
  const lineage = parent?.sessionKey === undefined ? [] : [...(parent.lineage ?? []), parent.sessionKey];
  const refusal = excessOf(message, runtime.limits);
  // Frozen, since its metadata is what guards decide by. One that is past a limit is not worth copying.
  const kept = refusal ? message : frozenCopy(message);
  const run = new Run(runtime, kept, runId ?? runtime.newId(), Object.freeze(lineage));
  run.refusal = refusal;
  return run;
}

/** Queues a turn in its session's lane and performs it. `then` hears the outcome, after `turn_end`. */
export function admit(run: Run, pipe: Stage, terms: Terms, then?: (outcome: Outcome) => void): void {
  const admission = new Admission(run, pipe, terms, then);
  if (run.refusal !== undefined) admission.conclude({ status: 'rejected', reason: run.refusal });
  else if (isStop(run)) admission.interrupt();
  else admission.request();
}

const isStop = ({ runtime, ctx, message }: Run): boolean =>
  !runtime.closed && ctx.lineage.length === 0 && commandIn(message)?.name === 'stop';

class Admission {
  private started = false;
  private waiting?: Subscription;
  /** The signals that it follows, and its parent's slot. */
  private readonly ties = new Subscription();

  constructor(
    private readonly run: Run,
    private readonly pipe: Stage,
    private readonly terms: Terms,
    private readonly then?: (outcome: Outcome) => void,
  ) {}

  request(): void {
    const { parent, background } = this.terms;
    const waiter = parent?.sessionKey === undefined ? undefined : this.run.runtime.running.get(parent.sessionKey);
    // Lent before the limits are read, so that a child is not refused for want of its own parent's slot.
    if (waiter && waiter.ctx.runId === parent?.runId && !background) this.ties.add(waiter.slot.lend());
    const reason = refusalOf(this.run);
    if (reason === undefined) this.enqueue(false);
    else this.conclude({ status: 'rejected', reason });
  }

  /** `/stop` is for when too much is running, so it goes first in its lane, needs no slot, and meets no limit. */
  interrupt(): void {
    const { run } = this;
    const stopping = runsIn(run.runtime, run.ctx.sessionKey);
    run.stopped = stopping.length > 0;
    // Queued before the abort, which frees the lane for whoever is first in it.
    this.enqueue(true);
    for (const other of stopping) other.abort();
  }

  /** Called while the lane is still held, so that one turn's end always comes before the next one's start. */
  conclude(verdict: Verdict): void {
    const { run } = this;
    const { running } = run.runtime;
    const { sessionKey, runId } = run.ctx;
    const { usage } = run.progress;
    const outcome = amend(verdict, { runId });
    if (running.get(sessionKey) === run) running.delete(sessionKey);
    this.ties.unsubscribe();
    if (!this.terms.chore) run.emit('turn_end', { outcome, ...(usage && { usage }) });
    run.listener = undefined;
    this.then?.(outcome);
  }

  private enqueue(urgent: boolean): void {
    const { run, terms } = this;
    const { runtime, slot } = run;
    const { sessionKey, lineage } = run.ctx;
    this.ties.add(follow(run, terms.signal));
    this.ties.add(follow(run, terms.parent?.signal));
    if (run.aborted) return this.conclude({ status: 'aborted' });
    const inLane$ = defer(() => {
      runtime.running.set(sessionKey, run);
      return after(urgent ? READY : slot.ready(lineage.length > 0), () => this.start());
    });

    runtime.queued++;
    const place = runtime.detach(runtime.lanes.run(sessionKey, inLane$, urgent), 0, (verdict) => {
      runtime.started--;
      this.conclude(verdict);
    });
    place.add(() => slot.release());
    // A turn that has started is ended by `perform`, which has tidying to do first.
    if (this.started) return;
    this.waiting = run.aborted$.subscribe(() => {
      runtime.queued--;
      this.conclude({ status: 'aborted' });
      place.unsubscribe();
    });
  }

  private start(): Observable<Verdict> {
    const { run, terms } = this;
    const { runtime, message } = run;
    const { runId, sessionKey, trigger, channel } = run.ctx;
    // The abort that made room for this turn may be its own as well, and not have reached it yet.
    if (terms.signal?.aborted || terms.parent?.signal?.aborted || terms.spawner?.aborted) run.abort();
    if (run.aborted && this.waiting) return EMPTY;
    this.started = true;
    this.waiting?.unsubscribe();
    runtime.queued--;
    runtime.started++;
    if (!terms.chore) {
      run.emit('turn_start', { trigger, channel, parentRunId: terms.parent?.runId, traceparent: message.traceparent });
      if (run.watched) run.emitRaw({ type: 'turn_input', runId, sessionKey, message });
    }
    return perform(run, this.pipe);
  }
}
