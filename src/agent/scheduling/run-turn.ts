import { catchError, concat, defer, EMPTY, map, of, takeUntil, type Observable } from 'rxjs';
import { andThen } from '../../async/and-then.js';
import { SessionLock } from '../../sessions/lock.js';
import { memoryStore } from '../../sessions/memory-store.js';
import { Transcript } from '../../sessions/transcript.js';
import { addresseeOf } from '../turn/context.js';
import { cancelCode, errorNotice } from '../../guard/outbound/outgoing.js';
import { Scope } from '../../guard/turn/scope.js';
import { endAgent } from '../run/agent-end.js';
import { agentFor } from '../run/agents.js';
import { pendingAfter } from '../run/approve.js';
import { withEdits } from '../run/edits.js';
import { noteEnding } from '../run/ending.js';
import { firstTurn } from '../run/link.js';
import { invalidOutput } from '../run/output.js';
import { endSession, openState } from '../run/reset.js';
import { storeFinalResponse } from '../run/response.js';
import type { Run } from '../run/run.js';
import { faultOf } from '../../guard/turn/fault.js';
import type { InboundMessage } from '../../messages/inbound.js';
import { Lifetime } from '../../guard/turn/lifetime.js';
import { failure, fromStore, ofStore, wantsNotice, type Outcome } from '../../guard/turn/outcome.js';
import { cutBy, type Stage, type Turn } from '../turn/turn.js';
import { recordDenial, refusalIn, recoverSession } from './recovery.js';

function outcomeOf({ runId, done, placement }: Run, turn: Turn): Outcome {
  const { settled } = turn;
  const sent = done.reply?.sent;
  const vetoed = sent?.cancelled !== undefined && settled?.status !== 'blocked';
  const status = vetoed ? 'cancelled' : (settled?.status ?? 'replied');
  const code = vetoed ? cancelCode(sent) : (settled?.code ?? (status === 'replied' ? undefined : status));
  if (placement.output && status === 'replied' && !done.output) throw invalidOutput('there is none');
  const { reason, data } = settled ?? {};
  const content = sent?.payload?.text;
  const stopReason = cutBy(turn);
  return {
    status,
    runId,
    ...(code !== undefined && { code }),
    ...(content !== undefined && { content }),
    ...(status === 'replied' && done.output && { output: done.output.value }),
    ...(stopReason && { stopReason }),
    ...(reason !== undefined && { reason }),
    ...(data !== undefined && { data }),
  };
}

/** The pipe has let this turn through. One without `finish` or `send` has not stored its answer. */
function takeLastTurn(run: Run, last: Turn): Outcome {
  const turn = (run.latest = withEdits(last));
  if (run.done.prompt) storeFinalResponse(run, turn);
  return outcomeOf(run, turn);
}

/** Whatever became of the pipe: each start gets its end, and the transcript is made whole. */
function tidy(run: Run, last: Turn | undefined, failed: Outcome | undefined): Outcome {
  const { runId, lifetime, guard } = run;
  const unfinished = lifetime.aborted ? 'aborted' : 'dropped';
  let outcome = failed ?? { status: unfinished, runId, code: unfinished };
  const attempt = (step: () => unknown): void => {
    try {
      step();
    } catch (error) {
      outcome = failure(runId, error);
    }
  };
  attempt(() => lifetime.end(last !== undefined && !failed));
  if (last !== undefined && !failed) attempt(() => (outcome = takeLastTurn(run, last)));
  const { status, reason = status } = outcome;
  guard.outbox.close(`The turn ended as ${status}`);
  const answered = status === 'replied' || status === 'claimed' || status === 'cancelled';
  attempt(() => endAgent(run, run.latest, answered ? undefined : reason));
  attempt(() => recordDenial(run, outcome));
  return outcome;
}

/** The turn's last word, if one is owed. It has a lifetime of its own, since nothing of the pipe may start any more. */
function tellOfError(run: Run, outcome: Outcome): Observable<never> | undefined {
  const { status, code } = outcome;
  const { done, latest, guard, lifetime, placement } = run;
  const unanswered = wantsNotice(code) ? !done.reply?.sent.payload : status === 'failed' && !done.reply;
  if (!unanswered || placement.audience !== 'sender' || done.deliveryFailed || done.joined) return undefined;
  const { services, ctx, emitter } = run.scopeOf(latest);
  const notice = { ...errorNotice(outcome), ...addresseeOf(latest.message) };
  return guard.outbox
    .trySend(new Scope(services, ctx, new Lifetime(), emitter), notice, `${run.runId}:error`)
    .pipe(takeUntil(lifetime.aborted$));
}

/** Asks the queue that runs this turn, if there is one and the failure may pass. */
function willRetry({ placement, done }: Run, error: unknown): boolean {
  const fault = faultOf(error);
  return (done.willRetry = fault !== undefined && placement.job?.willRetry?.(fault) === true);
}

function release(run: Run, lock: SessionLock | undefined, outcome: Outcome): Observable<Outcome> {
  if (!lock) return of(outcome);
  // Nobody can send to it again.
  if (run.placement.oneOff && outcome.status !== 'rejected')
    endSession(run, run.latest, run.transcript.history, { reason: 'deleted' });
  run.keeping?.giveBack();
  return lock.release().pipe(
    map(() => outcome),
    catchError((error: unknown) => {
      if (outcome.status === 'failed') return of(outcome);
      const failed = { ...outcome, ...failure(outcome.runId, ofStore(error)) };
      // Only the queue knows whether its abort ends the job, as `/stop` does, or hands it on, as a lost lease does.
      if (outcome.status === 'aborted' && run.placement.job) return of({ ...outcome, reason: failed.reason });
      willRetry(run, error);
      return of(failed);
    }),
  );
}

export interface TurnWatcher {
  /** Called once, as soon as it is known which agent answers. */
  readonly onStart?: () => void;
  /** Called once the turn has its session, and before it writes anything. */
  readonly onOpen: () => void;
  /** Called once, whatever happens. */
  readonly onOutcome: (outcome: Outcome) => void;
}

/** Owns one turn, from opening its session to releasing it. */
export function runTurn(run: Run, message: InboundMessage, pipe: Stage, watcher: TurnWatcher): void {
  const { onStart, onOpen, onOutcome } = watcher;
  const { setup, runId, lifetime } = run;
  const { host, oneOff, emitter, job, resumable } = run.placement;
  let lock: SessionLock | undefined;
  let last: Turn | undefined;
  /** Set if the pipe failed, or was never entered. */
  let failed: Outcome | undefined;
  let cause: unknown;
  let started = false;
  const begin = (history?: Parameters<typeof agentFor>[3]): Turn => {
    if (started) return run.latest;
    const agentId = host?.agentId ?? agentFor(setup, runId, message, history);
    run.latest = firstTurn(run, message, (emitter.agentId = agentId));
    started = true;
    onStart?.();
    return run.latest;
  };
  // Only the session can say whether such a job may start, and which of several agents has it.
  const again = job?.again === true;
  const replaces = message.replaces !== undefined;
  if (setup.profiles.size === 1 && !again && !job?.answer && !replaces && !message.onPage) begin();

  // A summary may stand for the messages of a turn that is resumed. A queue says when one is, and a page resumes none.
  const whole = again || replaces || (resumable && !job && !message.onPage);
  const store = oneOff ? memoryStore() : setup.store;
  const transcript$ = host
    ? of(host.transcript)
    : SessionLock.open(store, message.sessionKey, { runId, live: !whole }, setup.limits.storeMs).pipe(
        map((opened) => new Transcript((lock = opened), setup.registry, job?.parentSession)),
        fromStore(),
      );
  const piped$ = transcript$.pipe(
    andThen((transcript) => {
      run.transcript = transcript;
      run.sessionId = transcript.history.header?.sessionId ?? setup.newId();
      const refusal = refusalIn(run, message);
      if (refusal) return ((failed = { status: 'rejected', runId, ...refusal }), EMPTY);
      const { rewind } = run;
      const first = begin(rewind ? { entriesOf: () => [], handedTo: rewind.first.handedTo } : transcript.history);
      onOpen();
      openState(run, store, message.sessionKey);
      failed = recoverSession(run, run.scopeOf(first));
      return failed ? EMPTY : pipe(of(first));
    }),
    takeUntil(lifetime.aborted$),
  );

  const windUp = (): void => {
    if (failed?.status === 'rejected') return void release(run, lock, failed).subscribe(onOutcome);
    begin();
    const tidied = tidy(run, last, failed);
    const { usage } = run.guard;
    const approvals = pendingAfter(run);
    const { calls } = run;
    const record = { ...(usage && { usage }), ...(calls.length > 0 && { calls }), ...(approvals && { approvals }) };
    const outcome = Object.assign({}, tidied, record);
    const notice$ = willRetry(run, cause) ? undefined : tellOfError(run, outcome);
    const released = (): Observable<Outcome> => {
      if (message.onPage) noteEnding(run, outcome);
      return release(run, lock, outcome);
    };
    (notice$ ? concat(notice$, defer(released)) : released()).subscribe(onOutcome);
  };
  // The turn is over before the pipe is torn down, which may wake a waiting branch. It is wound up after.
  piped$
    .subscribe({
      next: (turn) => (last = turn),
      error: (error: unknown) => ((lifetime.over = true), (failed = failure(runId, (cause = error)))),
      complete: () => (lifetime.over = true),
    })
    .add(windUp);
}
