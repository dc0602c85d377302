// A call's approvals, with what becomes of each on record.
import { EMPTY, map, mergeMap, of, type Observable } from 'rxjs';
import type { ToolCallBlock } from '../../messages/messages.js';
import type { Scope } from '../../guard/turn/scope.js';
import { seekApprovals, type ApprovalsNeeded, type Withheld } from '../../guard/tools/approval.js';
import type { Answered } from '../../guard/tools/run-tool.js';
import type { ApprovalRequest } from '../../guard/turn/approval-request.js';
import type { Turn } from '../turn/turn.js';
import { AWAITS, Deferrals } from '../approvals/deferrals.js';
import { isJson } from '../approvals/deferred-call.js';
import type { Run } from './run.js';
import { shownParamsOf } from './tool-events.js';

/** The calls of one session that may wait at once. */
const MOST_DEFERRED = 100;

const NOT_IN_A_SUBAGENT =
  'The call did not run: it needs an approval that a subagent cannot wait for. Say so in your answer, so that the agent who gave you the task can make the call itself.';

export const deferralsOf = (run: Run): Deferrals =>
  (run.deferrals ??= new Deferrals(run.transcript, run.setup.resolvers));

/** What the turn has asked, and what the call that it answered still waits for. */
export function pendingAfter({ deferrals, answering, runId }: Run): ApprovalRequest[] | undefined {
  const own = deferrals?.all.filter(
    (one) => one.deniedIn === undefined && (one.runId === runId || one === answering?.deferral),
  );
  return own?.length ? own.flatMap(({ asks }) => asks.map(({ request }) => request)) : undefined;
}

/** What `runTool` is told of a call that this turn's answer has decided. */
export function answeredCall(run: Run, scope: Scope, call: ToolCallBlock): Answered | undefined {
  const answered = run.answering?.forCall(scope, call);
  return answered && { ...answered, use: () => (run.answering?.use(scope), run.saved()) };
}

/** Asks while the turn waits, with its slot lent to others meanwhile. */
function wait(run: Run, scope: Scope, needed: ApprovalsNeeded): Observable<Withheld | undefined> {
  const { transcript, placement, lifetime } = run;
  const shownParams = needed.shownParams ?? shownParamsOf(scope, run, needed.call, needed.params);
  transcript.noteApproval(needed.call.id, 'pending');
  return run.saved().pipe(
    mergeMap(() => seekApprovals(scope, placement.approve, { ...needed, shownParams })),
    lifetime.paired(placement.slot.lend()),
  );
}

function whyNotDeferred(run: Run, { message }: Turn, { params }: ApprovalsNeeded): string | undefined {
  if (run.placement.oneOff) return 'the turn has no session to keep it in';
  if (!run.transcript.lock.session.setDeferred) return 'the store has no setDeferred';
  if (!isJson(params)) return 'its arguments are not plain JSON';
  if (!isJson(message.metadata ?? {})) return "the message's metadata is not plain JSON. Put live values in locals";
  return deferralsOf(run).all.length < MOST_DEFERRED ? undefined : `${MOST_DEFERRED} calls of the session wait already`;
}

function defer(run: Run, turn: Turn, scope: Scope, needed: ApprovalsNeeded): Observable<Withheld> {
  const { name } = needed.call;
  // Its parent would go on without it, and the answer's reply would have nobody to go to.
  if (run.placement.audience === 'parent') return of({ status: 'denied', reason: NOT_IN_A_SUBAGENT });
  const problem = whyNotDeferred(run, turn, needed);
  if (problem !== undefined) {
    scope.logger.error(`A call to ${name} was denied, since its approval cannot be deferred: ${problem}`);
    return of({ status: 'denied', reason: 'The call was denied: it needs approval, and nobody could be asked.' });
  }
  // Storing it takes long enough to be cut short, and a resumed turn must know that the tool never started.
  run.transcript.noteApproval(needed.call.id, 'deferring');
  const requests = deferralsOf(run).add(scope, turn, needed);
  return run.saved().pipe(
    map(() => {
      for (const request of requests) scope.emitter.emit('approval_requested', { request });
      return { status: 'deferred', reason: AWAITS };
    }),
  );
}

/** Cold once called: waits for the approvals that are not deferred, and if those allow it, stores the others. */
export function approve(run: Run, turn: Turn, scope: Scope, needed: ApprovalsNeeded): Observable<Withheld | undefined> {
  if (run.lifetime.over) return EMPTY;
  const { call, approvals, allowed = [] } = needed;
  const now = approvals.filter(({ deferred }) => !deferred);
  const later = approvals.filter(({ deferred }) => deferred);
  return (now.length > 0 ? wait(run, scope, { ...needed, approvals: now }) : of(undefined)).pipe(
    mergeMap((withheld) => {
      if (withheld) return of(withheld);
      if (later.length > 0)
        return defer(run, turn, scope, { ...needed, approvals: later, allowed: [...allowed, ...now] });
      // On disk before the tool starts, or a crash would leave it recorded as never having run.
      run.transcript.noteApproval(call.id, 'allowed');
      return run.saved().pipe(mergeMap(() => run.placement.slot.ready()));
    }),
  );
}
