// What is told of a child's end: to its parent's model, or, for a background child, to a person.
import { map, mergeMap, type Observable } from 'rxjs';
import type { SubagentOutcome, SubagentSpawningEvent } from '../../hooks/events.js';
import { alike } from '../../hooks/trace.js';
import type { Deliver } from '../../guard/outbound/deliver.js';
import { TurnGuard } from '../../guard/turn-guard.js';
import { Scope } from '../../guard/turn/scope.js';
import { guardError } from '../run/guard-failure.js';
import type { Destination } from '../../guard/outbound/outgoing.js';
import type { Outcome } from '../../guard/turn/outcome.js';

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
  const { services, points, ctx } = parent;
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
