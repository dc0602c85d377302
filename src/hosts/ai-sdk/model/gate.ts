// A turn's way to its first model call: the prompt points, the gate and `llm_input`.
import type { LanguageModelV3CallOptions, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { defer, lastValueFrom, map, mergeMap, of, shareReplay, tap, type Observable } from 'rxjs';
import { joinText } from '../../../../operators/merge.js';
import { askPromptPoints } from '../../../guard/prompt.js';
import type { Scope } from '../../../guard/turn/scope.js';
import type { Services } from '../../../guard/turn/services.js';
import type { AgentStartResult } from '../../../hooks/results.js';
import type { ModelName } from '../../../messages/model.js';
import type { ToolSpec } from '../../../messages/tool.js';
import { digest } from '../../../models/digest.js';
import { keyIn, remember, shared, untilAborted, type GuardContext } from '../context.js';
import { conversationOf, latestUserAt, promptOf, textIn, type Message } from '../conversation.js';
import { GuardedTurn, type Ending, type Verdict } from '../turn.js';
import { checkUnfired } from '../unguarded.js';
import { isAllowed, withAdded } from './request.js';

interface ApprovedCall {
  readonly toolName: string;
  readonly toolCallId: string;
  readonly messages: readonly Message[];
  readonly abortSignal?: AbortSignal;
}

/** By session and the digest of a blocked text: the note that takes its place. */
const blockedOn = shared<Services, Map<string, string>>(() => new Map());

/** A client keeps a message that the gate blocked, and sends it again as history. */
export function withoutBlocked(
  services: Services,
  ctx: GuardContext,
  prompt: LanguageModelV3Prompt,
): LanguageModelV3Prompt {
  const blocked = blockedOn(services);
  if (blocked.size === 0) return prompt;
  const latest = latestUserAt(prompt);
  return prompt.map((message, at) => {
    const text = message.role === 'user' && at < latest && blocked.get(keyIn(ctx, digest(textIn(message))));
    return text ? { role: 'user', content: [{ type: 'text', text }] } : message;
  });
}

const specsIn = ({ tools = [] }: LanguageModelV3CallOptions): ToolSpec[] =>
  tools.map((tool) => ({
    name: tool.name,
    description: (tool.type === 'function' && tool.description) || '',
    parameters: tool.type === 'function' ? { ...tool.inputSchema } : {},
  }));

function systemPromptOf(prompt: LanguageModelV3Prompt, added: AgentStartResult): string {
  return conversationOf(withAdded({ prompt }, added).prompt.filter(({ role }) => role === 'system')).systemPrompt;
}

function askGate(
  turn: GuardedTurn,
  { points, ctx, services }: Scope,
  given: LanguageModelV3Prompt,
  added: AgentStartResult,
): Observable<Verdict> {
  const { channelId, accountId, senderId } = ctx;
  const { text, history } = turn.conversation;
  const systemPrompt = systemPromptOf(given, added);
  const prompt = joinText(added.prependContext, text, added.appendContext);
  const event = { prompt, messages: history, systemPrompt, channelId, accountId, senderId };
  return points.before_agent_run.decide(event, ctx).pipe(
    map(({ result, stoppedBy, failure }) => {
      const key = keyIn(turn.ctx, digest(text));
      if (result?.outcome !== 'block') {
        blockedOn(services).delete(key);
        return { added, prompt, systemPrompt };
      }
      remember(blockedOn(services), key, `[A message could not be sent: it was blocked by ${stoppedBy}.]`);
      const reason = result.reason || `Blocked by ${stoppedBy}`;
      const code = failure ? 'guard_failed' : 'gate_veto';
      return { added, prompt, systemPrompt, veto: { status: 'blocked', code, reason, content: result.message } };
    }),
  );
}

function judgeTurn(turn: GuardedTurn, scope: Scope, prompt: LanguageModelV3Prompt): Observable<Verdict> {
  const { text, history } = turn.conversation;
  return askPromptPoints(scope, { prompt: text, messages: history }).pipe(
    mergeMap((added) => askGate(turn, scope, prompt, added)),
  );
}

/** Cold: emits how the turn ends if the gate vetoes it, or else undefined, with `turn.added` set. */
export function admit(
  turn: GuardedTurn,
  scope: Scope,
  options: LanguageModelV3CallOptions,
  name: ModelName,
): Observable<Ending | undefined> {
  if (turn.added) return of(undefined);
  // The SDK tells a tool no system prompt, so a gate that was asked for one may not have seen all of the request.
  const complete = (early: Verdict): Observable<Verdict> =>
    early.veto || early.systemPrompt === systemPromptOf(options.prompt, early.added)
      ? of(early)
      : askGate(turn, scope, options.prompt, early.added);
  return (turn.early$?.pipe(mergeMap(complete)) ?? judgeTurn(turn, scope, options.prompt)).pipe(
    map(({ veto, added, prompt, systemPrompt }) => {
      if (added.modelOverride || added.providerOverride)
        scope.services.warnOnce(
          'A before_agent_start handler chose a model, which is ignored: guardModel has only one',
        );
      if (veto) return veto;
      turn.added = added;
      const { runId, sessionId } = scope.ctx;
      const { history, imagesCount } = turn.conversation;
      const input = { runId, sessionId, ...name, systemPrompt, prompt, historyMessages: history, imagesCount };
      scope.fire(scope.points.llm_input, () => ({ ...input, tools: specsIn(withAdded(options, added)) }));
      return undefined;
    }),
  );
}

/**
 * The SDK runs an approved call before it calls the model, so the call starts the turn, and the model goes on with it.
 * The promise gives what the model is told if the call may not run.
 */
export function admitApproved(
  services: Services,
  ctx: GuardContext,
  { toolName, toolCallId, messages, abortSignal }: ApprovedCall,
): { readonly turn: GuardedTurn; readonly refusal: Promise<string | undefined> } {
  checkUnfired(services, ctx);
  const prompt = withoutBlocked(services, ctx, promptOf(messages));
  const turn = GuardedTurn.of(services, ctx, conversationOf(prompt), abortSignal);
  const { scope } = turn;
  turn.awaitResults([{ id: toolCallId, guarded: undefined }]);
  turn.early$ ??= defer(() => judgeTurn(turn, scope, prompt)).pipe(
    tap(({ veto }) => (turn.veto = veto)),
    untilAborted(scope, abortSignal),
    shareReplay(1),
  );
  const refusalIn = ({ veto, added }: Pick<Verdict, 'veto' | 'added'>): string | undefined => {
    if (veto) return 'The call did not run, because this request was blocked.';
    return isAllowed(toolName, added) ? undefined : `The call did not run, because ${toolName} is not on offer.`;
  };
  const verdict$: Observable<Pick<Verdict, 'veto' | 'added'>> = turn.added ? of({ added: turn.added }) : turn.early$;
  return { turn, refusal: lastValueFrom(verdict$.pipe(map(refusalIn))) };
}
