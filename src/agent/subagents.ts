import { asyncScheduler, AsyncSubject, EMPTY, map, mergeMap, of, tap, type Observable } from 'rxjs';
import { z } from 'zod';
import type { ToolContext } from '../hooks/context.js';
import type { SubagentOutcome, SubagentSpawningEvent } from '../hooks/events.js';
import { defineTool, type Tool } from '../hooks/tool.js';
import { admit, prepareRun } from './admit.js';
import type { Outcome } from './events.js';
import { sendAside } from './outbound/send-message.js';
import type { Run } from './run.js';
import type { Runtime } from './runtime.js';
import type { Stage } from './stages/stage.js';

const parameters = z.object({
  task: z.string().min(1).describe('The whole task. The subagent sees nothing of this conversation.'),
  label: z.string().optional().describe('A few words that name the task.'),
  background: z.boolean().optional().describe('Return at once. The user is sent the result when it is ready.'),
});
type Spawn = z.infer<typeof parameters>;

function outcomeOf({ status }: Outcome): SubagentOutcome {
  if (status === 'aborted') return 'killed';
  return status === 'replied' || status === 'claimed' ? 'ok' : 'error';
}

/** A failure's reason has passed no guard, and a gate's is never shown. Only a limit's is safe to pass on. */
const failureText = ({ status, reason }: Outcome): string =>
  `The subagent did not finish: it ended as ${status}${status === 'rejected' ? ` (${reason})` : ''}.`;

/** Starts the child. Hot: emits its outcome once. */
function launch(
  parent: Run,
  pipe: Stage,
  spawn: Spawn,
  event: SubagentSpawningEvent,
  ctx: ToolContext,
): Observable<Outcome> {
  const { runtime, message, toolsAllow } = parent;
  const { childSessionKey, requester } = event;
  const { from, to, channel, threadId, senderId, accountId, isGroup, metadata, provider, model } = message;
  // The sender and the narrowed tools carry over, or spawning would be a way round a guard that depends on them.
  const inherited = {
    from,
    to,
    channel,
    threadId,
    senderId,
    accountId,
    isGroup,
    metadata,
    provider,
    model,
    toolsAllow,
  };
  // A background child outlives its call, and so follows the signal of the whole turn.
  const admission = { parent: spawn.background ? parent.ctx : ctx, background: spawn.background };
  const child = prepareRun(
    runtime,
    { ...inherited, sessionKey: childSessionKey, content: spawn.task, trigger: 'subagent' },
    admission,
  );
  child.silent = true;

  const { runId } = child.ctx;
  const { sessionKey } = ctx;
  const siblings = runtime.children.get(sessionKey) ?? new Set();
  runtime.children.set(sessionKey, siblings.add(child));
  const about = { childSessionKey, requesterSessionKey: sessionKey, toolCallId: ctx.toolCallId };
  parent.emit('subagent_start', { childRunId: runId, childSessionKey, toolCallId: ctx.toolCallId });
  parent.notifyEnd(
    runtime.at.subagent_progress,
    () => ({ phase: 'started' as const, runId, childSessionKey, requester }),
    about,
  );
  parent.notifyEnd(runtime.at.subagent_spawned, () => ({ ...event, runId }), about);

  const outcome$ = new AsyncSubject<Outcome>();
  admit(child, pipe, admission, (result) => {
    if (siblings.delete(child) && siblings.size === 0) runtime.children.delete(sessionKey);
    const outcome = outcomeOf(result);
    parent.emit('subagent_end', { childRunId: runId, childSessionKey, outcome });
    parent.notifyEnd(
      runtime.at.subagent_progress,
      () => ({ phase: 'ended' as const, runId, childSessionKey, requester, outcome }),
      about,
    );
    const ended = (): void =>
      parent.notifyEnd(
        runtime.at.subagent_ended,
        () => ({
          targetSessionKey: childSessionKey,
          targetKind: 'subagent' as const,
          runId,
          reason: result.status,
          outcome,
          ...(outcome !== 'ok' && { error: result.reason ?? result.status }),
          endedAt: asyncScheduler.now(),
        }),
        about,
      );
    const announced$ = spawn.background && outcome !== 'killed' ? announce(parent, spawn, event, result) : EMPTY;
    runtime.detach(announced$.pipe(tap({ error: ended, complete: ended })));
    outcome$.next(result);
    outcome$.complete();
  });
  return outcome$;
}

function announce(parent: Run, { label }: Spawn, event: SubagentSpawningEvent, result: Outcome): Observable<unknown> {
  const { childSessionKey, requester: requesterOrigin } = event;
  const keys = { childSessionKey, requesterSessionKey: parent.ctx.sessionKey };
  const question = {
    ...keys,
    requesterOrigin,
    childRunId: result.runId,
    spawnMode: 'run',
    expectsCompletionMessage: true,
  } as const;
  const ok = outcomeOf(result) === 'ok';
  const text = ok ? result.content || 'The subagent finished.' : failureText(result);
  const payload = { text: label ? `${label}: ${text}` : text, ...(!ok && { isError: true }) };
  return parent.runtime.at.subagent_delivery_target.decide(question, { ...parent.aside().ctx, ...keys }).pipe(
    mergeMap(({ result: target }) => {
      const aside = parent.aside(target?.origin);
      // Its parent may be a subagent too, but this result is for a person.
      aside.silent = false;
      return sendAside(aside, payload, 'notice', `${result.runId}:result`);
    }),
  );
}

export const spawnTool = (runtime: Runtime, pipe: Stage): Tool<Spawn> =>
  defineTool({
    description:
      'Hands a task to a subagent, which works in a session of its own with the same tools, and gives its answer.',
    parameters,
    // The child's own limits bound it.
    timeoutMs: 0,
    execute(spawn, ctx) {
      const { agentId, limits, at } = runtime;
      const parent = runtime.running.get(ctx.sessionKey) as Run;
      const childSessionKey = `agent:${agentId}:subagent:${runtime.newId()}`;
      const event = {
        childSessionKey,
        agentId,
        mode: 'run',
        threadRequested: false,
        label: spawn.label,
        requester: { ...parent.route },
      } as const;
      if (ctx.lineage.length >= limits.depth)
        throw new Error(`Subagents may not nest deeper than ${limits.depth} (limits.depth).`);

      return at.subagent_spawning
        .decide({ ...event }, { ...ctx, childSessionKey, requesterSessionKey: ctx.sessionKey })
        .pipe(
          mergeMap(({ result, stoppedBy }): Observable<unknown> => {
            if (result?.status === 'error')
              throw new Error(result.error || `The subagent was refused by ${stoppedBy}.`);
            if ((runtime.children.get(ctx.sessionKey)?.size ?? 0) >= limits.subagents) {
              throw new Error(`${limits.subagents} subagents are already running (limits.subagents).`);
            }
            const outcome$ = launch(parent, pipe, spawn, event, ctx);
            if (spawn.background) return of({ status: 'accepted', childSessionKey });
            return outcome$.pipe(
              map((outcome) => {
                if (outcomeOf(outcome) !== 'ok') throw new Error(failureText(outcome));
                return outcome.content ?? '';
              }),
            );
          }),
        );
    },
  });
