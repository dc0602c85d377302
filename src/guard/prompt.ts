import { concat, defer, map, of, toArray, type Observable } from 'rxjs';
import { joinText } from '../../operators/merge.js';
import type { Dispatcher } from '../hooks/dispatcher.js';
import type { PromptEvent } from '../hooks/events.js';
import { mergePrompt } from '../hooks/merges.js';
import type { AgentStartResult, ModelResolveResult } from '../hooks/results.js';
import type { Scope } from './turn/scope.js';

/** Cold: asks the four prompt points, and emits their merged answers. `resolved` is what `before_model_resolve` chose. */
export function askPromptPoints(
  { points, ctx }: Scope,
  event: PromptEvent,
  resolved: ModelResolveResult = {},
): Observable<AgentStartResult> {
  const { sessionKey, agentId, trigger } = ctx;
  const ask = <Event>(point: Dispatcher<Event, AgentStartResult>, given: Event): Observable<AgentStartResult> =>
    defer(() => point.decide(given, ctx)).pipe(map(({ result = {} }) => result));
  return concat(
    ask(points.agent_turn_prepare, { ...event, queuedInjections: [] }),
    trigger === 'heartbeat' ? ask(points.heartbeat_prompt_contribution, { sessionKey, agentId }) : of({}),
    ask(points.before_agent_start, { ...event }),
    ask(points.before_prompt_build, { ...event }),
  ).pipe(
    toArray(),
    // `before_agent_start` is merged last, so that the newer points win where only one answer can.
    map(([prepared = {}, beat = {}, older = {}, built = {}]) => {
      const yielding = {
        ...older,
        ...(resolved.providerOverride && { providerOverride: '' }),
        ...(resolved.modelOverride && { modelOverride: '' }),
      };
      return [beat, built, yielding].reduce(mergePrompt, prepared);
    }),
  );
}

/** The system prompt as those answers leave it. */
export const systemPromptWith = (
  own: string,
  { systemPrompt, prependSystemContext, appendSystemContext }: AgentStartResult,
): string => joinText(prependSystemContext, systemPrompt?.trim() ? systemPrompt : own, appendSystemContext);
