import {
  AsyncSubject,
  catchError,
  defaultIfEmpty,
  finalize,
  from,
  map,
  mergeMap,
  of,
  tap,
  type Observable,
} from 'rxjs';
import type { ToolContext } from '../../messages/context.js';
import type { Tool } from '../../messages/tool.js';
import { postponeCall } from '../run/guard-failure.js';
import type { Run } from '../run/run.js';
import type { Profile, Setup } from '../run/setup.js';
import type { Schedule } from '../scheduling/schedule.js';
import { destinationOf } from '../turn/context.js';
import type { Stage, Turn } from '../turn/turn.js';
import { messageOf } from '../../errors/errors.js';
import type { SubagentSpawningEvent } from '../../hooks/events.js';
import { CALLS } from '../../hooks/state/calls.js';
import { stateOf } from '../../hooks/state/session-state.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Spawned } from '../turn/job.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import { announce, failureText, subagentOutcomeOf, tellParent } from './result.js';
import { Subagent } from './subagent.js';
import * as z from 'zod';

const parameters = z.object({
  task: z.string().min(1).describe('The whole task. The subagent sees nothing of this conversation.'),
  label: z.string().optional().describe('A few words that name the task.'),
  background: z.boolean().optional().describe('Return at once. The user is sent the result when it is ready.'),
});
type Spawn = z.infer<typeof parameters> & { readonly agentId?: string };

/** Among several agents, a child may be the caller's own kind, or one that it could hand over to. */
const parametersFor = ({ profiles }: Setup, { id, handoffs }: Profile): z.ZodType<Spawn> =>
  profiles.size === 1
    ? parameters
    : parameters.extend({
        agentId: z
          .enum([...new Set([id, ...handoffs])])
          .optional()
          .describe('The agent that does the task. Default: one like you.'),
      });

function checkRoom(
  { setup: { limits }, descendants }: Schedule,
  { done }: Run,
  { sessionKey, lineage }: ToolContext,
): void {
  if (lineage.length >= limits.depth) {
    throw new Error(`Subagents may not nest deeper than ${limits.depth} (limits.depth).`);
  }
  const children = [...(descendants.get(sessionKey) ?? [])].filter((child) => child.lineage.at(-1) === sessionKey);
  // Those that it has queued as jobs may be running here, or anywhere else.
  if (Math.max(children.length, done.queuedChildren ?? 0) >= limits.subagents) {
    throw new Error(`${limits.subagents} subagents are already running (limits.subagents).`);
  }
}

function spawn(schedule: Schedule, pipe: Stage, params: Spawn, ctx: ToolContext): Observable<unknown> {
  const { registry, newId } = schedule.setup;
  const { sessionKey, sessionId, runId, lineage, trigger, toolCallId } = ctx;
  const { agentId = ctx.agentId } = params;
  const run = schedule.running.get(sessionKey)?.run as Run;
  checkRoom(schedule, run, ctx);
  const childSessionKey = `agent:${agentId}:subagent:${newId()}`;
  const spawning = {
    childSessionKey,
    agentId,
    mode: 'run',
    threadRequested: false,
    label: params.label,
    requester: Object.freeze(destinationOf((run.runningTools as Turn).message)),
  } as const;
  const parent = { sessionKey, sessionId, runId, agentId: ctx.agentId, lineage, trigger };
  const about = { childSessionKey, requesterSessionKey: sessionKey };
  return registry.points.subagent_spawning.decide({ ...spawning }, { ...ctx, ...about }).pipe(
    mergeMap(({ result, stoppedBy, failure }) => {
      if (result?.status === 'error')
        throw new Error(postponeCall(run, failure) ?? (result.error || `The subagent was refused by ${stoppedBy}.`));
      // Again, since a sibling may have started while the handlers thought.
      checkRoom(schedule, run, ctx);
      // The copy has what a sibling call's guard has noted so far, whether or not that has answered.
      if (params.background) stateOf(ctx).save();
      const state = params.background ? stateOf(ctx).tables.whole((table) => table !== CALLS) : [];
      return start(
        schedule,
        pipe,
        run,
        { spawning, toolCallId, parent, ...(state.length > 0 && { state }) },
        params,
        ctx,
      );
    }),
  );
}

/** `sessions_spawn`: runs a child through the same pipe, in a session of its own. */
export const spawnTool = (schedule: Schedule, pipe: Stage, profile: Profile): Tool<Spawn> => ({
  description:
    'Hands a task to a subagent, which works in a session of its own with the same tools, and gives its answer.',
  parameters: parametersFor(schedule.setup, profile),
  // The child's own limits bound it.
  timeoutMs: 0,
  execute: (params, ctx) => spawn(schedule, pipe, params, ctx),
});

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

/** Cold: hands on the result of a background child that ran in this process. `onSent` comes before the parent is told. */
function handOn(
  schedule: Schedule,
  scope: Scope,
  spawned: Spawned,
  result: Outcome,
  onSent: () => void,
): Observable<unknown> {
  return announce(scope, schedule.setup.deliver, spawned.spawning, result).pipe(
    catchError((error: unknown) => {
      scope.logger.error(`The notice message in ${scope.ctx.sessionKey} was not delivered: ${messageOf(error)}`);
      return of(undefined);
    }),
    defaultIfEmpty(undefined),
    tap(onSent),
    mergeMap((shown) => tellParent(schedule, scope, spawned, { result, shown })),
  );
}

/** Starts the child, and emits the tool's result. */
function start(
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
    const handed$ = told ? handOn(schedule, scope, spawned, result, tellEnded) : of(tellEnded());
    ongoing.run(handed$.pipe(finalize(() => subagent.tellHandedOn())));
    result$.next(result);
    result$.complete();
  };
  // A background child outlives its call, and so follows the signal of the whole turn.
  const terms = {
    parent: background ? scope.ctx : call,
    background,
    ...(background ? { inherited: spawned.state ?? [] } : { helpers: run.helpers }),
    spawner: scope.lifetime,
    oneOff,
    job: { spawn: job?.spawn },
  };
  subagent.run(pipe, message, terms, onEnd, () => subagent.tellSpawned());
  return background ? of(accepted) : result$.pipe(map(answerOf));
}
