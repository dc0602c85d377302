// The SDK's approvals: one request ends by asking, and the next brings the answer in its history.
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import { asyncScheduler, of, type Observable } from 'rxjs';
import type { Scope } from '../../../guard/turn/scope.js';
import type { Services } from '../../../guard/turn/services.js';
import {
  REFUSALS,
  requestFor,
  seekApprovals,
  tellResolution,
  type ApprovalsNeeded,
  type Withheld,
} from '../../../guard/tools/approval.js';
import { runTool, type CallDecision } from '../../../guard/tools/run-tool.js';
import { clientMayAnswer } from '../../../guard/tools/can-approve.js';
import type { ApprovalRequest } from '../../../guard/turn/events.js';
import type { Approval } from '../../../hooks/results.js';
import type { ToolCallBlock } from '../../../messages/messages.js';
import { fieldsOf, listOf, type Fields } from '../../../models/json.js';
import { keyIn, remember, scopeFor, shared, type GuardContext } from '../context.js';
import type { GuardedTurn } from '../turn.js';

/** What the guards made of a call. It is kept from when the SDK first asks about the call to when it runs. */
export interface Judged {
  readonly call: ToolCallBlock;
  /** The call's name and arguments, as JSON. */
  readonly signature: string;
  readonly runId: string;
  readonly decision: Promise<CallDecision>;
  /** None if no guarded model made the call. */
  readonly turn?: GuardedTurn;
  readonly asked?: readonly Asked[];
}

interface Asked {
  readonly approval: Approval;
  readonly request: ApprovalRequest;
}

const heldOn = shared<Services, Map<string, Judged>>(() => new Map());

const partsOf = (message: unknown): Fields[] => listOf(fieldsOf(message).content).map(fieldsOf);

/** Whether the history ends with a yes to this call, which has no result yet. */
export function isConsented(messages: readonly unknown[], toolCallId: string): boolean {
  const last = partsOf(messages.at(-1));
  const answers = last.filter(({ type }) => type === 'tool-approval-response');
  if (answers.length === 0 || last.some((part) => part.type === 'tool-result' && part.toolCallId === toolCallId))
    return false;
  const requests = messages
    .flatMap(partsOf)
    .filter((part) => part.type === 'tool-approval-request' && part.toolCallId === toolCallId);
  return answers.find(({ approvalId }) => requests.some((one) => one.approvalId === approvalId))?.approved === true;
}

/** The call's approvals if the client may answer them all, since it gives one answer for a call. Otherwise none. */
export function askedOfClient(scope: Scope, { canApprove }: GuardContext, needed: ApprovalsNeeded): Asked[] {
  if (!canApprove) return [];
  const asked = needed.approvals.map((approval) => ({
    approval,
    request: requestFor(scope, needed, { ...approval, deferred: true }),
  }));
  return asked.every(({ request }) => clientMayAnswer(request, canApprove, scope.logger)) ? asked : [];
}

/** The SDK is about to ask. The judgement waits for the answer, so that no hook fires again. */
export function hold(scope: Scope, ctx: GuardContext, judged: Judged, asked: readonly Asked[]): void {
  remember(heldOn(scope.services), keyIn(ctx, judged.call.id), { ...judged, asked, turn: undefined });
  for (const { request } of asked) scope.emitter.emit('approval_requested', { request });
}

/** A history is the client's to change, so with a `signature` only that very call is given. */
export function takeHeld(services: Services, ctx: GuardContext, id: string, signature?: string): Judged | undefined {
  const judged = heldOn(services).get(keyIn(ctx, id));
  if (signature !== undefined && judged?.signature !== signature) return undefined;
  heldOn(services).delete(keyIn(ctx, id));
  return judged;
}

/** The client's answer will not be used, since its request may not run the call. */
export function cancelAsked(scope: Scope, { asked = [] }: Judged): void {
  for (const { request, approval } of asked) tellResolution(scope, request, 'cancelled', approval.onResolution);
}

/** The client said yes. Gives why the call does not run all the same. */
function takeConsent(scope: Scope, asked: readonly Asked[]): Withheld | undefined {
  const refusals = asked.map(({ approval, request }) => {
    const late = asyncScheduler.now() > (request.expiresAt ?? Infinity);
    tellResolution(scope, request, late ? 'timeout' : 'allow-once', approval.onResolution);
    return late && (approval.timeoutReason || REFUSALS.timeout);
  });
  const reason = refusals.find(Boolean);
  return reason ? { status: 'denied', reason } : undefined;
}

/** Cold once called: emits why a call that needs approval does not run, or undefined. */
export function seek(
  scope: Scope,
  ctx: GuardContext,
  judged: Judged,
  consented: boolean,
  needed: ApprovalsNeeded,
): Observable<Withheld | undefined> {
  // Judged by the request that brings the answer, which need not be the one that was asked.
  const asked = askedOfClient(scope, ctx, needed);
  if (consented && asked.length > 0) return of(takeConsent(scope, judged.asked?.length ? judged.asked : asked));
  if (!ctx.approve) {
    const advice =
      asked.length > 0
        ? 'the AI SDK asked nobody. Leave the tool out of toolApproval, or give ctx.approve'
        : 'nobody may. Give ctx.approve, or ctx.canApprove if the person in the chat may approve it';
    scope.services.warnOnce(`A call to ${needed.call.name} was denied: a guard wants it approved, and ${advice}`);
  }
  // There is no store to keep a deferred call in, so it waits as any other does.
  const approvals = needed.approvals.map((one) =>
    one.deferred ? { ...one, deferred: false, timeoutMs: undefined } : one,
  );
  return seekApprovals(scope, ctx.approve, { ...needed, approvals });
}

/** The SDK tells no tool of a denial. Only the model's next prompt shows it. */
export function noteDenials(services: Services, ctx: GuardContext, prompt: LanguageModelV3Prompt): void {
  for (const { output, toolCallId } of partsOf(prompt.at(-1))) {
    const judged = fieldsOf(output).type === 'execution-denied' && takeHeld(services, ctx, String(toolCallId));
    if (!judged) continue;
    const { call, runId, asked = [] } = judged;
    const scope = scopeFor(services, ctx, runId);
    for (const { request, approval } of asked) tellResolution(scope, request, 'deny', approval.onResolution);
    const params = asked[0]?.request.params ?? call.arguments;
    const answered = { params, allowed: [], denial: REFUSALS.deny, use: () => of(undefined) };
    services.ongoing.run(runTool(scope, { call, answered, tools: new Map(), seekApprovals: () => of(undefined) }));
  }
}
