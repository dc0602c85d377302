import { asyncScheduler, Subscription, type TeardownLogic } from 'rxjs';
import { Ticket } from '../../async/queue.js';
import { STATE, type Linked, type SessionState } from '../../hooks/state/session-state.js';
import { agentFor } from '../run/agents.js';
import { agentOf } from '../run/link.js';
import { Run } from '../run/run.js';
import type { Placement } from '../run/setup.js';
import { Emitter } from '../../guard/turn/scope.js';
import {
  commandIn,
  excessOf,
  frozenMessage,
  isTrusted,
  withoutLocals,
  type InboundMessage,
} from '../../messages/inbound.js';
import type { Outcome, Refusal } from '../../guard/turn/outcome.js';
import type { Stage } from '../turn/turn.js';
import { follow, type Schedule, type ScheduledTurn } from './schedule.js';
import { Guests, maySteer, sameSender, type Guest } from './steering.js';
import { runTurn } from './run-turn.js';
import { Slot } from './slot.js';
import { approverFor, type Terms } from './terms.js';

const NO_ANCESTORS: readonly string[] = Object.freeze([]);
const NOBODY: readonly Admission[] = Object.freeze([]);

/**
 * A turn's way in and out: refused, or queued in its session's lane, given a slot, run and concluded. Until it
 * starts it has no `Run` and no observable, so that a full queue fits in a small heap.
 */
export class Admission implements ScheduledTurn, Guest {
  readonly runId: string;
  readonly lineage: readonly string[];
  run: Run | undefined = undefined;
  private readonly acceptedAt = asyncScheduler.now();
  private state: 'new' | 'queued' | 'started' | 'joined' | 'ended' = 'new';
  private lane: Ticket | undefined = undefined;
  /** A ticket while it waits for one. */
  private slot: Ticket | Slot | undefined = undefined;
  /** The signals that it follows, and its parent's slot. */
  private ties: Subscription | undefined = undefined;

  /** The messages that steer this turn. */
  private guests: Guests | undefined = undefined;
  /** The queued messages that have asked to steer or interrupt it. */
  private met: readonly Admission[] = NOBODY;

  /** `then` hears the outcome, after `turn_end`. */
  constructor(
    private readonly schedule: Schedule,
    private message: InboundMessage,
    private readonly pipe: Stage,
    private readonly terms: Terms,
    private readonly then?: (outcome: Outcome) => void,
  ) {
    const { parent, runId = schedule.setup.newId() } = terms;
    this.runId = runId;
    this.lineage =
      parent?.sessionKey === undefined ? NO_ANCESTORS : Object.freeze([...(parent.lineage ?? []), parent.sessionKey]);
  }

  enter(): void {
    const { schedule, terms, message } = this;
    // A session that was stored under other limits can still be compacted, reset and forgotten.
    // A queue checks a job's key when it takes it, and may add to it.
    const { limits } = schedule.setup;
    const excess = excessOf(message, (terms.chore ?? terms.job) ? { ...limits, keyChars: Infinity } : limits);
    if (excess !== undefined) return this.reject({ code: 'too_large', reason: excess });
    const { locals = terms.parent?.locals } = message;
    this.message = frozenMessage(Object.assign({}, message, { trusted: isTrusted(message) }, locals && { locals }));
    if (!schedule.closed && this.lineage.length === 0 && commandIn(message)?.name === 'stop') return this.stop();

    const { parent, background } = terms;
    const waiter = parent?.sessionKey === undefined ? undefined : schedule.running.get(parent.sessionKey);
    // Lent before the limits are read, so that a child is not refused for want of its own parent's slot.
    if (!background) this.tie((waiter as Admission | undefined)?.lendSlotOf(parent?.runId));
    const refusal = terms.owed ? undefined : schedule.refusalOf(message, this.lineage);
    if (refusal) return this.reject(refusal);
    const busy = schedule.running.get(message.sessionKey) as Admission | undefined;
    this.enqueue(() => this.takeSlot());
    if (busy && !busy.chore && this.state === 'queued') this.meet(busy);
  }

  reject(refusal: Refusal): void {
    this.conclude({ status: 'rejected', runId: this.runId, ...refusal });
  }

  abort(): boolean {
    const { run, lane, state } = this;
    if (state === 'ended') return false;
    // A turn that has started is ended by `runTurn`, whose last handlers run as the turn's and not as the aborter's.
    if (run && lane) return lane.context.runInAsyncScope(() => run.lifetime.abort());
    this.end({ status: 'aborted', runId: this.runId, code: 'aborted' });
    return true;
  }

  /** It is queued behind a running turn. It stays queued, so that it runs by itself if that turn does not take it in. */
  private meet(busy: Admission): void {
    const { whenBusy = 'queue' } = this.message;
    if (whenBusy === 'queue') return;
    // One that asked the same and still waits may be running a moment later.
    const waiting = busy.met.filter((other) => other.waiting);
    busy.met = [...waiting, this];
    for (const other of waiting) if (other.message.whenBusy === whenBusy) this.actOn(other);
    this.actOn(busy);
  }

  private actOn(other: Admission): void {
    const { message, terms } = this;
    if (message.whenBusy === 'interrupt') return void (sameSender(message, other.message) && other.abort());
    const host = { message: other.message, output: other.terms.output };
    if (maySteer({ message, output: terms.output }, host, other.run?.placement.emitter.agentId))
      (other.guests ??= new Guests()).add(this);
  }

  /** Lends this turn's slot, if the run of that id is working in it. */
  private lendSlotOf(runId: string | undefined): TeardownLogic {
    const works = runId !== undefined && (runId === this.runId || runId === this.guests?.entering);
    return works ? this.run?.placement.slot.lend() : undefined;
  }

  get chore(): boolean {
    return this.terms.chore === true;
  }

  get waiting(): boolean {
    return this.state === 'queued';
  }

  prepareAsGuest({ runId, transcript, latest, placement, state }: Run): ReturnType<Guest['prepareAsGuest']> {
    const run = this.newRun(placement.slot, { host: { runId, agentId: agentOf(latest), transcript }, borrowed: state });
    // Its own abort, from here on, has a run to end.
    this.tie(() => void (run.lifetime.over || run.lifetime.abort()));
    const { context } = this.lane as Ticket;
    return {
      run,
      start: (onOutcome) =>
        context.runInAsyncScope(() =>
          runTurn(run, this.message, this.pipe, { onOpen: () => this.opened(run), onOutcome }),
        ),
    };
  }

  joined(): void {
    this.state = 'joined';
    this.schedule.queued--;
    this.lane?.unsubscribe();
  }

  /** `/stop` is for when too much is running, so it goes first in its lane, needs no slot, and meets no limit. */
  private stop(): void {
    const stopping = this.schedule.turnsIn(this.message.sessionKey);
    // Queued before the abort, which frees the lane for whoever is first in it.
    this.enqueue(() => this.start(stopping.length > 0), true);
    for (const other of stopping) other.abort();
  }

  private enqueue(inLane: () => void, urgent = false): void {
    const { schedule, terms } = this;
    if (this.unwanted) return void this.abort();
    this.tie(follow(this, terms.signal));
    this.tie(follow(this, terms.parent?.signal));
    this.state = 'queued';
    schedule.queued++;
    schedule.setup.ongoing.begin();
    this.lane = new Ticket(schedule.lanes.of(this.message.sessionKey), inLane);
    this.lane.queue.enter(this.lane, urgent);
  }

  private takeSlot(): void {
    const { slots, running } = this.schedule;
    running.set(this.message.sessionKey, this);
    this.slot = new Ticket(slots, () => this.start());
    slots.enter(this.slot, this.lineage.length > 0);
  }

  /** The abort that made room for this turn may be its own as well, and not have reached it yet. */
  private get unwanted(): boolean {
    const { signal, parent, spawner } = this.terms;
    return signal?.aborted === true || parent?.signal?.aborted === true || spawner?.aborted === true;
  }

  /** Work with no session that lasts must be no way round a rule that remembers, so it counts as its parent's. */
  private get parentsState(): SessionState | undefined {
    const { parent, child, oneOff, background } = this.terms;
    const state = (child ?? oneOff) && !background ? (parent as Linked | undefined)?.[STATE] : undefined;
    return state?.states === this.schedule.setup.registry.states ? state : undefined;
  }

  private newRun(slot: Placement['slot'], more: Partial<Placement>): Run {
    const { schedule, message, terms, runId, lineage } = this;
    const { setup } = schedule;
    const { chore, child, oneOff = false, output, job } = terms;
    return new Run(setup, runId, {
      lineage,
      emitter: new Emitter(setup.events, runId, message.sessionKey, setup.agentId, terms.listener),
      slot,
      lane: (this.lane as Ticket).queue,
      // Nobody wrote a chore.
      audience: (chore ?? child) ? 'parent' : oneOff ? 'caller' : 'sender',
      oneOff,
      output,
      stoppedOthers: more.stoppedOthers ?? false,
      host: more.host,
      borrowed: more.borrowed ?? this.parentsState,
      inherited: terms.inherited,
      steering: more.steering,
      resumable: terms.runId !== undefined,
      job,
      acceptedAt: job?.acceptedAt ?? this.acceptedAt,
      toolEvents: setup.toolEvents || terms.onEvent !== undefined || message.onPage === true,
      approve: approverFor(terms, setup),
    });
  }

  private start(stoppedOthers = false): void {
    if (this.unwanted) return void this.abort();
    const { schedule, message, terms } = this;
    const { sessionKey, trigger = 'user', channel, traceparent } = message;
    const slot = (this.slot = new Slot(schedule.slots, this.slot as Ticket | undefined));
    const run: Run = (this.run = this.newRun(slot, { stoppedOthers, steering: () => this.guests?.letIn(run) }));
    terms.helpers?.push(run);
    this.state = 'started';
    schedule.running.set(sessionKey, this);
    schedule.queued--;
    schedule.started++;
    const onStart = (): void => {
      const { emitter } = run.placement;
      if (terms.chore) return;
      emitter.emit('turn_start', { trigger, channel, parentRunId: terms.parent?.runId, traceparent });
      emitter.emitRaw('turn_input', { message: withoutLocals(message), ...(terms.output && { typed: true }) });
    };
    runTurn(run, message, this.pipe, {
      onStart,
      onOpen: () => this.opened(run),
      onOutcome: (outcome) => this.end(outcome),
    });
  }

  private opened(run: Run): void {
    if (!this.chore) this.schedule.tellWitnesses((witness) => witness.opened(run, this.message, this.terms));
  }

  end(outcome: Outcome, agentId = this.run?.placement.emitter.agentId): void {
    if (this.state === 'ended') return;
    this.conclude(outcome, agentId);
    this.guests?.share(outcome, agentId);
    this.leave();
  }

  /** Called while the lane is still held, so that one turn's end always comes before the next one's start. */
  private conclude(outcome: Outcome, agentId = agentFor(this.schedule.setup, this.runId, this.message)): void {
    const { schedule, run, runId, terms, state } = this;
    if (state === 'ended') return;
    const { sessionKey } = this.message;
    const usage = run?.guard.usage;
    this.state = 'ended';
    if (state === 'queued') schedule.queued--;
    if (state === 'started') schedule.started--;
    if (schedule.running.get(sessionKey) === this) schedule.running.delete(sessionKey);
    this.ties?.unsubscribe();
    if (run) run.placement.emitter.listener = undefined;
    const end = { type: 'turn_end', runId, sessionKey, agentId, outcome, ...(usage && { usage }) } as const;
    if (!terms.chore) schedule.setup.events.emit(end, terms.listener);
    this.then?.(outcome);
  }

  private leave(): void {
    if (!this.lane) return;
    this.lane.unsubscribe();
    this.slot?.unsubscribe();
    // One that has waited is in V8's old space, from where it would keep its whole run until a full collection.
    this.run = this.slot = undefined;
    this.schedule.setup.ongoing.end();
  }

  private tie(teardown: TeardownLogic): void {
    if (teardown) (this.ties ??= new Subscription()).add(teardown);
  }
}
