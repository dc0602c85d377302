// What is told of a child's end: to its parent's model, or, for a background child, to a person.
import { EMPTY, map, mergeMap, of, tap, type Observable } from 'rxjs';
import type { SubagentOutcome, SubagentSpawningEvent } from '../../hooks/events.js';
import { alike, CHILD_RUN } from '../../hooks/trace.js';
import type { Deliver } from '../../guard/outbound/deliver.js';
import { TurnGuard } from '../../guard/turn-guard.js';
import { Scope } from '../../guard/turn/scope.js';
import { SPAWN } from '../run/agents.js';
import { guardError } from '../run/guard-failure.js';
import type { Destination } from '../../guard/outbound/outgoing.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import { ownMessage, type ToolCallBlock } from '../../messages/messages.js';
import { cut, toResult } from '../../guard/tools/output.js';
import type { Run } from '../run/run.js';
import { chore } from '../scheduling/chore.js';
import type { Schedule } from '../scheduling/schedule.js';
import type { Spawned } from '../turn/job.js';

export function subagentOutcomeOf({ status }: Outcome): SubagentOutcome {
  if (status === 'aborted') return 'killed';
  return status === 'replied' || status === 'claimed' ? 'ok' : 'error';
}

/** A failure's reason has passed no guard, and a gate's is never shown. Only a limit's is safe to pass on. */
export const failureText = ({ status, reason }: Outcome): string =>
  `The subagent did not finish: it ended as ${status}${status === 'rejected' ? ` (${reason})` : ''}.`;

export const resultText = (result: Outcome): string =>
  subagentOutcomeOf(result) === 'ok' ? result.content || 'The subagent finished.' : failureText(result);

/**
 * Cold: sends a background child's result to where `subagent_delivery_target` says. Emits the text that the requester
 * was given, if any. It fails if the delivery or a guard does.
 */
export function announce(
  parent: Scope,
  deliver: Deliver | undefined,
  spawning: SubagentSpawningEvent,
  result: Outcome,
): Observable<string | undefined> {
  const { childSessionKey, requester, label } = spawning;
  const keys = { childSessionKey, requesterSessionKey: parent.ctx.sessionKey };
  const question = {
    ...keys,
    requesterOrigin: requester,
    childRunId: result.runId,
    spawnMode: 'run',
    expectsCompletionMessage: true,
  } as const;
  const ok = subagentOutcomeOf(result) === 'ok';
  const text = resultText(result);
  const payload = { text: label ? `${label}: ${text}` : text, ...(!ok && { isError: true }) };
  const { services, points, ctx } = parent.with({ [CHILD_RUN]: result.runId });
  return points.subagent_delivery_target.decide(question, { ...ctx, ...keys, signal: undefined }).pipe(
    mergeMap(({ result: target }) => {
      const chosen = Object.entries(target?.origin ?? {}).filter(([, value]) => value !== undefined);
      const destination = { ...requester, ...Object.fromEntries(chosen) } as Destination;
      const { channel, accountId, to } = destination;
      const scope = Scope.standalone(services, { ...ctx, channel, channelId: channel, accountId, conversationId: to });
      // Not the parent's outbox, which is silent if that is a subagent too. This result is for a person.
      return new TurnGuard(deliver).outbox
        .send(scope, { payload, kind: 'notice', destination, childRunId: result.runId }, `${result.runId}:result`)
        .pipe(
          map(({ payload: sent, failure }) => {
            if (failure) throw guardError(failure);
            return alike(destination, { ...requester }) ? sent?.text : undefined;
          }),
        );
    }),
  );
}

/** As a tool's result, behind the same guards as that of a child which is waited for, and never as the user's words. */
function writeResult(
  { transcript, guard }: Run,
  parent: Scope,
  { spawning, toolCallId }: Spawned,
  result: Outcome,
): Observable<unknown> {
  const runId = `${result.runId}:result`;
  if (transcript.history.entriesOf(runId).length > 0) return of(undefined);
  const { label } = spawning;
  const params = { task: '(The task that was started earlier in the background.)', ...(label && { label }) };
  const call: ToolCallBlock = { type: 'toolCall', id: `${toolCallId}-2`, name: SPAWN, arguments: params };
  const about = { toolName: call.name, toolCallId: call.id };
  const output = { ...toResult(call, resultText(result)), isError: subagentOutcomeOf(result) !== 'ok' };
  const scope = parent.with({ ...about, signal: undefined });
  return guard.screen(scope, { ...about, params, runId: scope.ctx.runId }, cut(output, scope.services.limits)).pipe(
    map((ended) => {
      transcript.write(parent.ctx, ownMessage(call), { runId });
      transcript.addResult(parent.ctx, ended.result, { call: { fate: output.isError ? 'error' : 'ok', hidden: true } });
    }),
  );
}

/**
 * Cold: writes into the parent's session what the person was shown of a background child's end and, if the agent is
 * set up for it, the result for the model. Emits the outcome of that write, if there is one to make.
 */
export function tellParent(
  schedule: Schedule,
  parent: Scope,
  spawned: Spawned,
  { result, shown }: { readonly result: Outcome; readonly shown: string | undefined },
): Observable<Outcome> {
  const { resultToParent } = schedule.setup;
  if (!resultToParent && !shown) return EMPTY;
  const scope = parent.with({ [CHILD_RUN]: result.runId });
  const write = (_turn: unknown, run: Run): Observable<unknown> => {
    // It has been reset or forgotten since.
    if (run.transcript.history.header?.sessionId !== spawned.parent.sessionId) return of(undefined);
    const id = `${result.runId}:result`;
    if (shown) run.transcript.noteShown(scope.ctx, id, ownMessage({ type: 'text', text: shown }), id);
    return resultToParent ? writeResult(run, scope, spawned, result) : of(undefined);
  };
  const terms = { owed: true, expiresNothing: true };
  const told$ = schedule.setup.registry.tracing.inPlace('parent_told', scope.ctx, (begin) =>
    chore(schedule, spawned.parent.sessionKey, (turn, run) => (begin(), write(turn, run)), terms),
  );
  return told$.pipe(
    tap(({ status, reason = status }) => {
      if (status !== 'replied')
        parent.logger.error(`${spawned.parent.sessionKey} was not told of its subagent's end: ${reason}`);
    }),
  );
}
