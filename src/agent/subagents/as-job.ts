// A background subagent that a queue runs, perhaps in another process than its parent's, and perhaps more than once.
import {
  catchError,
  defaultIfEmpty,
  defer,
  finalize,
  map,
  mergeMap,
  Observable,
  of,
  repeat,
  takeLast,
  takeWhile,
  tap,
} from 'rxjs';
import { Scope } from '../../guard/turn/scope.js';
import type { Schedule } from '../scheduling/schedule.js';
import type { Terms } from '../scheduling/terms.js';
import { contextFrom } from '../turn/context.js';
import { faultOf, type Fault } from '../../guard/turn/fault.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Spawned } from '../turn/job.js';
import { Lifetime } from '../../guard/turn/lifetime.js';
import { failure, wasBusy, type Outcome } from '../../guard/turn/outcome.js';
import type { Stage } from '../turn/turn.js';
import { announce, subagentOutcomeOf } from './result.js';
import { Subagent } from './subagent.js';
import { tellParent } from './tell-parent.js';

/** A parent whose turn another process is running cannot be opened for long, and a retry would announce again. */
const PARENT_TRIES = { count: 20, delay: 1000 };

/** The parent's scope, from what the child has of it: the sender and the route are the same. */
function parentScope({ setup }: Schedule, task: InboundMessage, { parent }: Spawned): Scope {
  const { sessionKey, runId, agentId, sessionId, lineage, trigger } = parent;
  const { provider, modelId: model } = setup.profiles.get(agentId) ?? { provider: 'default', modelId: 'default' };
  const turn = { runId, message: { ...task, sessionKey, trigger }, provider, model };
  return Scope.standalone(setup, contextFrom(turn, { signal: new Lifetime().signal, agentId, sessionId, lineage }));
}

/** Cold: runs the child, and hands its result on unless it is to run again. Emits once, and never fails. */
export function runSpawned(
  schedule: Schedule,
  pipe: Stage,
  task: InboundMessage,
  { job, signal, runId = schedule.setup.newId() }: Terms,
): Observable<Outcome> {
  const spawned = job?.spawned as Spawned;
  const { deliver, ongoing } = schedule.setup;
  const scope = parentScope(schedule, task, spawned);
  const subagent = new Subagent(schedule, scope, spawned, runId);
  let again: boolean | undefined;
  const willRetry = (fault: Fault): boolean => (again ??= job?.willRetry?.(fault) === true);

  const handOn = (result: Outcome): Observable<Outcome> =>
    announce(scope, deliver, spawned.spawning, result).pipe(
      map((shown) => ({ shown, outcome: result })),
      catchError((error: unknown) => {
        const fault = faultOf(error);
        if (fault) willRetry(fault);
        return of({ shown: undefined, outcome: failure(runId, error) });
      }),
      mergeMap(({ shown, outcome }) =>
        tellParent(schedule, scope, spawned, { result, shown }).pipe(
          defaultIfEmpty(undefined),
          repeat(PARENT_TRIES),
          takeWhile((told) => told?.code === 'store_failed' && !signal?.aborted, true),
          takeLast(1),
          map(() => outcome),
        ),
      ),
    );

  const result$ = new Observable<Outcome>((subscriber) => {
    const terms = { parent: spawned.parent, background: true, signal, job: { ...job, willRetry } };
    subagent.run(pipe, task, terms, (result) => (subscriber.next(result), subscriber.complete()));
  });
  return defer(() => (ongoing.begin(), result$)).pipe(
    mergeMap((result) => {
      // Whoever aborted the job, or found the agent too busy for it, runs it again.
      if (again || signal?.aborted || wasBusy(result)) return of(result);
      const handed$ = subagentOutcomeOf(result) === 'killed' ? of(result) : handOn(result);
      return handed$.pipe(tap(() => again || subagent.tellEnded(result)));
    }),
    finalize(() => ongoing.end()),
  );
}
