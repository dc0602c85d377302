import { asyncScheduler, catchError, concatMap, defer, filter, first, from, map, of, type Observable } from 'rxjs';
import { runDetached } from '../../async/detached.js';
import { DeadlineError, messageOf } from '../../errors/errors.js';
import { within, type Bound } from '../../async/wait.js';
import type { Answer } from '../../../operators/types.js';
import { copy } from '../../hooks/copy.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import {
  approvalDecision,
  approvalReply,
  type Approval,
  type ApprovalDecision,
  type ApprovalRecord,
  type ApprovalReply,
  type ApprovalResolution,
} from '../../hooks/results.js';
import { alike } from '../../hooks/trace.js';
import type { ToolContext } from '../../messages/context.js';
import type { Params, ToolCallBlock } from '../../messages/messages.js';
import type { Tool } from '../../messages/tool.js';
import type { ApprovalRequest } from '../turn/events.js';
import type { Scope } from '../turn/scope.js';
import { grant, isGranted } from './grants.js';

export interface ApprovalsNeeded {
  readonly call: ToolCallBlock;
  /** Exactly what the tool would run with. */
  readonly params: Params;
  readonly shownParams?: Params;
  readonly approvals: readonly Approval[];
  /** The askers that were allowed before this turn. */
  readonly allowed?: readonly Asker[];
  /** Its key in the session's log of calls. */
  readonly logged?: string;
  /** What has come of its requests so far. Whoever asks adds to it. */
  readonly records: ApprovalRecord[];
}

/** What tells one guard's question from another's. */
export type Asker = Pick<Approval, 'pluginId' | 'title'>;

export const isAmong = (askers: readonly Asker[], { pluginId, title }: Asker): boolean =>
  askers.some((asker) => asker.pluginId === pluginId && asker.title === title);

/** Why a call does not run, or not now, as the model is told. */
export interface Withheld {
  readonly status: 'denied' | 'deferred';
  readonly reason: string;
}

const DEFAULT_WAIT_MS = 120_000;
export const LONGEST_WAIT_MS = 600_000;
export const DEFAULT_DEFERRAL_MS = 24 * 3_600_000;
const LATEST_DATE = Date.UTC(9999, 0);

const REFUSALS: Partial<Record<ApprovalResolution, string>> = {
  deny: 'The call was denied by the approver. Do not try it again.',
  timeout: 'The call was denied: nobody approved it in time.',
  cancelled: 'The call was denied: it needs approval, and no approver could be asked.',
};

/** How a request ended. */
export type Resolved = Omit<ApprovalReply, 'decision'> & { readonly resolution: ApprovalResolution };

export const resolvedBy = ({ decision, by, note }: ApprovalReply): Resolved => ({
  resolution: decision,
  ...(by && { by }),
  ...(note && { note }),
});

/** What the model is told, unless the resolution is a yes. */
export function refusalOf(
  { resolution, note }: Resolved,
  approval?: Pick<Approval, 'timeoutReason'>,
): string | undefined {
  if (resolution === 'deny' && note) return `${REFUSALS.deny} The approver wrote: ${JSON.stringify(note)}`;
  return (resolution === 'timeout' && approval?.timeoutReason) || REFUSALS[resolution];
}

export type Approve = (request: ApprovalRequest, ctx: ToolContext) => Answer<ApprovalDecision | ApprovalReply>;

function waitOf({ services }: Scope, { deferred, timeoutMs, pluginId = 'anonymous' }: Approval): number {
  if (deferred) return timeoutMs ?? DEFAULT_DEFERRAL_MS;
  if (timeoutMs === undefined || timeoutMs <= LONGEST_WAIT_MS) return timeoutMs ?? DEFAULT_WAIT_MS;
  services.warnOnce(
    `An approval from ${pluginId} asks to wait ${timeoutMs} ms, and a turn waits at most ${LONGEST_WAIT_MS}. Set deferred: true to wait longer`,
  );
  return LONGEST_WAIT_MS;
}

/** A write point's veto leaves no argument, and an approver must not take that for a call that has none. */
const hasAny = (params: Params): boolean => Object.keys(params).length > 0;

export function requestFor(scope: Scope, needed: ApprovalsNeeded, approval: Approval): ApprovalRequest {
  const { call, params, shownParams } = needed;
  const { title, description = '', severity = 'warning', pluginId = 'anonymous', deferred } = approval;
  const timeoutMs = waitOf(scope, approval);
  const shown = { title: scope.state.show(title, 'raw'), description: scope.state.show(description, 'raw') };
  return Object.freeze({
    id: scope.services.newId(),
    toolName: call.name,
    toolCallId: call.id,
    params,
    ...(shownParams && (hasAny(shownParams) || !hasAny(params)) && { shownParams }),
    title,
    description,
    ...(!alike(shown, { title, description }) && { shown: Object.freeze(shown) }),
    severity,
    allowedDecisions: Object.freeze([
      ...new Set([...(approval.allowedDecisions ?? approvalDecision.options), 'deny' as const]),
    ]),
    timeoutMs,
    pluginId,
    sessionKey: scope.ctx.sessionKey,
    runId: scope.ctx.runId,
    ...(deferred && { deferred, expiresAt: Math.min(Math.ceil(asyncScheduler.now() + timeoutMs), LATEST_DATE) }),
  });
}

export function tellResolution(
  scope: Scope,
  { id, pluginId }: ApprovalRequest,
  resolved: Resolved,
  { onResolution, rememberAs }: Pick<Approval, 'onResolution' | 'rememberAs'>,
): ApprovalRecord {
  const { resolution } = resolved;
  if (resolution === 'allow-always') grant(scope, { pluginId, rememberAs });
  scope.emitter.emit('approval_resolved', { id, ...resolved });
  runDetached(`onResolution from ${pluginId}`, scope.logger, () => onResolution?.(resolution));
  return { id, pluginId, ...resolved };
}

/** Cold: emits the tool's own request, if it makes one. A test that fails has not said no, so it asks. */
export function ownApproval(
  scope: Scope,
  { needsApproval }: Tool<unknown>,
  call: ToolCallEvent,
  bound: Bound,
): Observable<Approval[]> {
  const own = { title: `Run ${call.toolName}?`, pluginId: 'tool', rememberAs: call.toolName };
  if (isGranted(scope, own)) return of([]);
  const asks$ = within(bound, (wait) =>
    typeof needsApproval === 'function'
      ? needsApproval(copy(call.params), wait.contextFrom(scope.ctx as ToolContext))
      : needsApproval,
  );
  return asks$.pipe(
    catchError((error: unknown) => {
      scope.logger.error(`needsApproval of ${call.toolName} failed, so a person is asked: ${messageOf(error)}`);
      return of(true);
    }),
    map((asks) => (asks ? [own] : [])),
  );
}

/** Cold: asks for each approval in turn. Emits the first refusal, or undefined. */
export function seekApprovals(
  scope: Scope,
  approve: Approve | undefined,
  needed: ApprovalsNeeded,
): Observable<Withheld | undefined> {
  return from(needed.approvals).pipe(
    concatMap((approval) =>
      askApprover(scope, approve, needed, approval).pipe(map((resolved) => refusalOf(resolved, approval))),
    ),
    first((reason) => reason !== undefined, ''),
    map((reason): Withheld | undefined => (reason ? { status: 'denied', reason } : undefined)),
    // An approver that was never asked, since the turn is over, has allowed nothing.
    filter(() => !scope.lifetime.over),
  );
}

function askApprover(
  scope: Scope,
  approve: Approve | undefined,
  needed: ApprovalsNeeded,
  approval: Approval,
): Observable<Resolved> {
  return defer(() => {
    const { ctx, emitter, logger } = scope;
    const request = requestFor(scope, needed, approval);
    const about = { toolName: request.toolName, toolCallId: request.toolCallId };
    return within({ who: 'approve', timeoutMs: request.timeoutMs }, (wait) =>
      approve?.(request, wait.contextFrom({ ...ctx, ...about })),
    ).pipe(
      map((answer): Resolved => {
        if (!approve) return { resolution: 'cancelled' };
        const { data: reply } = approvalReply.safeParse(typeof answer === 'object' ? answer : { decision: answer });
        if (reply && request.allowedDecisions.includes(reply.decision)) return resolvedBy(reply);
        logger.warn(
          `approve answered ${JSON.stringify(answer)}, which is not one of ${request.allowedDecisions.join(', ')}, or { decision, by, note }`,
        );
        return { resolution: 'timeout' };
      }),
      catchError((error: unknown) => {
        if (error instanceof DeadlineError) return of<Resolved>({ resolution: 'timeout' });
        logger.error(`approve failed: ${messageOf(error)}`);
        return of<Resolved>({ resolution: 'cancelled' });
      }),
      scope.lifetime.paired<Resolved>(
        ({ value = { resolution: 'cancelled' } }) =>
          needed.records.push(tellResolution(scope, request, value, approval)),
        () => emitter.emit('approval_requested', { request }),
      ),
    );
  });
}
