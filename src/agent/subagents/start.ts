import { AsyncSubject, catchError, EMPTY, from, map, of, tap, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { SubagentSpawningEvent } from '../../hooks/events.js';
import type { ToolContext } from '../../messages/context.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { Run } from '../run/run.js';
import type { Schedule } from '../scheduling/schedule.js';
import { destinationOf } from '../turn/context.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Spawned } from '../turn/job.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { Stage, Turn } from '../turn/turn.js';
import { announce, failureText, subagentOutcomeOf } from './result.js';
import { Subagent } from './subagent.js';
import { tellParent } from './tell-parent.js';

/** The sender and the narrowed tools carry over, or spawning would be a way round a guard that depends on them. */
function taskFrom(
  { message, toolsAllow }: Turn,
  { childSessionKey: sessionKey, agentId }: SubagentSpawningEvent,
  content: string,
): InboundMessage {
  const { from, senderId, isGroup, metadata, provider, model } = message;
  const inherited = { ...destinationOf(message), from, senderId, isGroup, metadata, provider, model, toolsAllow };
  return { ...inherited, sessionKey, agentId, content, trigger: 'subagent' };
}

function answerOf(outcome: Outcome): string {
  if (subagentOutcomeOf(outcome) !== 'ok') throw new Error(failureText(outcome));
  return outcome.content ?? '';
}

/** Cold: hands on the result of a background child that ran in this process. */
function handOn(schedule: Schedule, scope: Scope, spawned: Spawned, result: Outcome): Observable<unknown> {
  const { deliver, ongoing } = schedule.setup;
  return announce(scope, deliver, spawned.spawning, result).pipe(
    catchError((error: unknown) => {
      scope.logger.error(`The notice message in ${scope.ctx.sessionKey} was not delivered: ${messageOf(error)}`);
      return of(undefined);
    }),
    tap((shown) => ongoing.run(tellParent(schedule, scope, spawned, { result, shown }))),
  );
}

/** Starts the child, and emits the tool's result. */
export function start(
  schedule: Schedule,
  pipe: Stage,
  run: Run,
  spawned: Spawned,
  { task, background }: { readonly task: string; readonly background?: boolean },
  call: ToolContext,
): Observable<unknown> {
  const { newId, ongoing } = schedule.setup;
  const { oneOff, job } = run.placement;
  const turn = run.runningTools as Turn;
  const scope = run.scopeOf(turn);
  const runId = newId();
  const subagent = new Subagent(schedule, scope, spawned, runId);
  const message = taskFrom(turn, spawned.spawning, task);
  const accepted = { status: 'accepted', childSessionKey: message.sessionKey };
  if (background && job?.spawn) {
    run.done.queuedChildren = (run.done.queuedChildren ?? 0) + 1;
    return from(job.spawn({ runId, message, spawned })).pipe(map(() => (subagent.tellSpawned(), accepted)));
  }
  const result$ = new AsyncSubject<Outcome>();
  const onEnd = (result: Outcome): void => {
    const tellEnded = (): void => subagent.tellEnded(result);
    const told = background && !oneOff && subagentOutcomeOf(result) !== 'killed';
    ongoing.run(
      (told ? handOn(schedule, scope, spawned, result) : EMPTY).pipe(tap({ error: tellEnded, complete: tellEnded })),
    );
    result$.next(result);
    result$.complete();
  };
  // A background child outlives its call, and so follows the signal of the whole turn.
  const terms = {
    parent: background ? scope.ctx : call,
    background,
    spawner: scope.lifetime,
    oneOff,
    job: { spawn: job?.spawn },
  };
  subagent.run(pipe, message, terms, onEnd, () => subagent.tellSpawned());
  return background ? of(accepted) : result$.pipe(map(answerOf));
}
