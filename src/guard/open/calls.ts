import {
  asyncScheduler,
  catchError,
  defer,
  EMPTY,
  map,
  mergeMap,
  noop,
  of,
  tap,
  throwError,
  type Observable,
} from 'rxjs';
import type { Approval, ApprovalDecision, ApprovalResolution } from '../../hooks/results.js';
import { alike } from '../../hooks/trace.js';
import type { ToolContext } from '../../messages/context.js';
import { jsonOf } from '../../messages/json-text.js';
import type { Params, ToolCallBlock } from '../../messages/messages.js';
import type { Tool } from '../../messages/tool.js';
import { Recent, shared } from '../../sessions/recent.js';
import type { ApprovalRequest } from '../turn/approval-request.js';
import {
  isAmong,
  refusalOf,
  requestFor,
  seekApprovals,
  tellResolution,
  type ApprovalsNeeded,
  type Withheld,
} from '../tools/approval.js';
import { cut, toResult } from '../tools/output.js';
import { boundOf, whyBlocked, whyInvalid, type CallDecision, type ToolRequest } from '../tools/run-tool.js';
import { refused, type Screened } from '../tools/screen.js';
import { InvalidArguments, validate } from '../tools/validate.js';
import type { TurnGuard } from '../turn-guard.js';
import type { Scope } from '../turn/scope.js';
import { kept, pending } from './pending.js';
import type { JudgeOptions, RunOptions, ToolCall, Verdict } from './types.js';

/** What is known of a call, from when it is first judged to when it runs. */
interface Known {
  readonly key: string;
  readonly call: ToolCallBlock;
  readonly judgedAt: number;
  /** Its arguments were parsed as it was judged. */
  readonly parsed: boolean;
  readonly decision$: Observable<CallDecision>;
  verdict$?: Observable<Verdict>;
  /** The guards' questions, as the host was given them. */
  asked?: readonly { readonly approval: Approval; readonly request: ApprovalRequest }[];
  /** How many of its approvals have been given. */
  allowed: number;
  /** Set once it is refused, which is its end. */
  refused$?: Observable<Screened>;
}

export const toolOf = (execute: (params: Params, ctx: ToolContext) => unknown): Tool<unknown> => ({
  description: '',
  parameters: {},
  execute,
});

const NO_TOOL = toolOf(noop);

/** The calls that wait for a host's own approval. */
const deferredOn = shared<object, Recent<Known>>(() => new Recent());

const keyOf = ({ toolCallId, toolName, params }: ToolCall): string => jsonOf([toolCallId, toolName, params]);

function identified(call: ToolCall, step: string): ToolCall {
  if (call.toolCallId !== undefined) return call;
  throw new TypeError(
    `turn.${step} needs the toolCallId of this call to ${call.toolName}, the one that judge was given`,
  );
}

export interface CallsTerms extends Pick<RunOptions, 'approve'> {
  readonly scope: () => Scope;
  /** Emits why the turn may not run this tool at all, or undefined. */
  readonly refusal: (toolName: string) => Observable<string | undefined>;
}

/** One turn's calls on a host that asks about a call in several steps. Each hook fires once for it all the same. */
export class Calls {
  /** By call id: why the arguments in the model's latest answer could not be read. */
  malformed?: ReadonlyMap<string, string>;
  private readonly known = new Map<string, Known>();
  /** Those that the host was allowed to run. They outlive their step, since a tool may call the model. */
  private readonly running = new Set<Known>();

  constructor(
    private readonly guard: TurnGuard,
    private readonly terms: CallsTerms,
  ) {}

  /** Some servers give every call the same id, so what is known holds for one answer of the model. */
  nextStep(): void {
    this.known.clear();
  }

  judge(call: ToolCall, { schema, resume }: JudgeOptions): Observable<Verdict> {
    const known = this.lookUp(call, schema && { ...NO_TOOL, parameters: schema }, resume);
    return (known.verdict$ ??= kept(this.terms.scope(), this.verdictOf(known)));
  }

  run(call: ToolCall, tool: Tool<unknown> | string, options: RunOptions): Observable<Screened> {
    return this.runKnown(this.lookUp(call, typeof tool === 'string' ? undefined : tool), tool, options);
  }

  /** The host may name the call by the arguments that ran. */
  screen(call: ToolCall, replay: Tool<unknown>): Observable<Screened> {
    const { toolCallId, toolName } = identified(call, 'screen');
    const ran = [...this.running].find(({ call: { id, name } }) => id === toolCallId && name === toolName);
    return this.runKnown(this.known.get(keyOf(call)) ?? ran ?? this.lookUp(call, replay), replay, {});
  }

  private runKnown(known: Known, tool: Tool<unknown> | string, options: RunOptions): Observable<Screened> {
    if (!known.refused$) this.known.delete(known.key);
    // A verdict that is under way may be asking a person.
    const judged$: Observable<unknown> = known.verdict$ ?? of(undefined);
    return judged$.pipe(mergeMap(() => known.refused$ ?? this.start(known, tool, options)));
  }

  private start(
    known: Known,
    tool: Tool<unknown> | string,
    { approve = this.terms.approve, onProgress }: RunOptions,
  ): Observable<Screened> {
    this.running.delete(known);
    const watcher: ToolRequest['watcher'] = onProgress && {
      onCall: noop,
      onEnd: noop,
      onProgress: (scope, event, value) =>
        onProgress(
          value,
          pending(
            defer(() => this.guard.screen(scope, event, cut(toResult(known.call, value), scope.services.limits))),
          ),
        ),
    };
    return this.finish(known, {
      tool,
      watcher,
      judged: known.parsed || typeof tool === 'string' ? known.decision$ : this.parsedLate(known, tool),
      seekApprovals: (scope, needed) =>
        this.seek(scope, approve, { ...needed, approvals: needed.approvals.slice(known.allowed) }),
    });
  }

  defer(call: ToolCall, announce: boolean): void {
    const known = this.known.get(keyOf(identified(call, 'defer')));
    if (!known) throw new Error(`The call to ${call.toolName} cannot be deferred: it has not been judged, or has run`);
    const { services, ctx, emitter } = this.terms.scope();
    this.known.delete(known.key);
    this.running.delete(known);
    const replaced = this.takeDeferred(call, false);
    if (replaced) this.resolve(replaced, () => 'cancelled');
    deferredOn(services.registry).set(ctx.sessionKey, known.call.id, {
      ...known,
      // Only a question that somebody has heard of is owed its resolution.
      asked: announce ? known.asked : undefined,
      verdict$: undefined,
    });
    for (const { request } of announce ? (known.asked ?? []) : []) emitter.emit('approval_requested', { request });
  }

  answer(call: ToolCall, decision: ApprovalDecision): Observable<Verdict> {
    identified(call, 'answer');
    if (decision === 'deny') return this.takeNo(call);
    const known = this.lookUp(call, undefined, true);
    const { verdict$: given, asked } = known;
    const answered = (verdict: Verdict): Observable<Verdict> => {
      // A yes answers only questions that the host was given.
      if (verdict.action !== 'ask' || (!given && known.asked !== asked)) return of(verdict);
      const now = asyncScheduler.now();
      const refusal = this.resolve(known, ({ expiresAt = Infinity, allowedDecisions }) =>
        now <= expiresAt && allowedDecisions.includes(decision) ? decision : 'timeout',
      );
      return refusal ? this.deny(known, refusal) : this.allow(known);
    };
    return (known.verdict$ = kept(
      this.terms.scope(),
      (known.verdict$ ?? this.verdictOf(known)).pipe(mergeMap(answered)),
    ));
  }

  /** A no is safe to take for whatever arguments the call had. One that we never judged is only kept from running. */
  private takeNo(call: ToolCall): Observable<Verdict> {
    const reason = refusalOf('deny') as string;
    const block = { type: 'toolCall', id: call.toolCallId ?? '', name: call.toolName, arguments: call.params } as const;
    const key = keyOf(call);
    const unknown = { key, call: block, judgedAt: 0, parsed: true, decision$: EMPTY, allowed: 0 };
    const known: Known = this.known.get(key) ??
      this.takeDeferred(call, false) ?? { ...unknown, refused$: of(refused(block, 'denied', reason)) };
    this.known.set(key, known);
    this.resolve(known, () => 'deny');
    return (known.verdict$ = this.deny(known, reason));
  }

  private lookUp(given: ToolCall, tool: Tool<unknown> | undefined, resume = false): Known {
    const scope = this.terms.scope();
    const { toolName, params, toolCallId = scope.services.newId() } = given;
    const key = keyOf({ ...given, toolCallId });
    const found = this.known.get(key);
    if (found) return found;
    const refusal$ = this.terms.refusal(toolName);
    const earlier = resume ? this.takeDeferred(given, true) : undefined;
    const event = { toolName, toolCallId, params, runId: scope.ctx.runId };
    // Arguments that could not be read stand in the answer as none.
    const unread = Object.keys(params).length === 0 && this.malformed?.get(toolCallId);
    // The gate comes first, and only then does an earlier judgement count.
    const decide = (blockReason: string | undefined): Observable<CallDecision> => {
      if (blockReason !== undefined) return of({ event, result: { block: true, blockReason } });
      if (unread) return throwError(() => new InvalidArguments(unread));
      if (earlier)
        return earlier.decision$.pipe(mergeMap((decision) => this.askFinals(decision, decision.event.params)));
      return this.guard.judge(scope.with({ toolName, toolCallId }), tool ?? NO_TOOL, event);
    };
    const withdrawOutdated = ({ result: { block, approvals = [] } = {} }: CallDecision): void => {
      if (!known.asked || (!block && approvals.length === known.asked.length)) return;
      this.resolve(known, () => 'cancelled');
      known.asked = undefined;
    };
    const known: Known = {
      key,
      call: { type: 'toolCall', id: toolCallId, name: toolName, arguments: params },
      judgedAt: asyncScheduler.now(),
      parsed: earlier?.parsed ?? tool !== undefined,
      decision$: kept(scope, refusal$.pipe(mergeMap(decide), tap(withdrawOutdated))),
      asked: earlier?.asked,
      allowed: 0,
    };
    this.known.set(key, known);
    return known;
  }

  /** Time has passed since the decision, or parsing has changed the arguments. What was asked before is not asked twice. */
  private askFinals(decision: CallDecision, params: Params): Observable<CallDecision> {
    const { toolName, toolCallId } = decision.event;
    const { points, ctx } = this.terms.scope().with({ toolName, toolCallId });
    const { approvals = [] } = decision.result ?? {};
    return points.before_tool_call.decideAgain({ ...decision.event, params, runId: ctx.runId }, ctx).pipe(
      map((again) => {
        const more = again.result?.approvals?.filter((asker) => !isAmong(approvals, asker)) ?? [];
        return again.result?.block ? again : { ...again, result: { approvals: [...approvals, ...more] } };
      }),
    );
  }

  /** A history is the client's to change, so a yes holds only for the very call that was judged. */
  private takeDeferred(call: ToolCall, exact: boolean): Known | undefined {
    const { toolCallId = '' } = call;
    const { services, ctx } = this.terms.scope();
    const deferred = deferredOn(services.registry);
    const known = deferred.get(ctx.sessionKey, toolCallId);
    if (!known || (exact && known.key !== keyOf(call))) return undefined;
    deferred.set(ctx.sessionKey, toolCallId, undefined);
    return known;
  }

  private verdictOf(known: Known): Observable<Verdict> {
    const { call } = known;
    const { approve } = this.terms;
    const scope = this.terms.scope();
    return known.decision$.pipe(
      mergeMap((decision): Observable<Verdict> => {
        const { block, approvals = [] } = decision.result ?? {};
        if (block) return this.deny(known, whyBlocked(decision), false);
        if (approvals.length === 0) return this.allow(known);
        const needed = { call, params: decision.event.params, approvals };
        if (approve && !known.asked) {
          return this.seek(scope, approve, needed).pipe(
            mergeMap((no) => (no ? this.deny(known, no.reason) : this.allow(known))),
          );
        }
        known.asked ??= approvals.map((approval) => ({
          approval,
          request: requestFor(scope, needed, { ...approval, deferred: true }),
        }));
        return of({ action: 'ask', requests: known.asked.map(({ request }) => request) });
      }),
      catchError((error: unknown) =>
        error instanceof InvalidArguments
          ? this.deny(known, whyInvalid(call.name, error.message), false)
          : throwError(() => error),
      ),
    );
  }

  /** Tells each guard that asked what came of it. Gives what the model is told, if that was not a yes. */
  private resolve(known: Known, resolutionOf: (request: ApprovalRequest) => ApprovalResolution): string | undefined {
    const { asked = [] } = known;
    known.asked = [];
    const refusals = asked.map(({ approval, request }) => {
      const resolution = resolutionOf(request);
      tellResolution(this.terms.scope(), request, resolution, approval.onResolution);
      return refusalOf(resolution, approval);
    });
    return refusals.find(Boolean);
  }

  private allow(known: Known): Observable<Verdict> {
    return known.decision$.pipe(
      map(({ event, result }) => {
        this.running.add(known);
        known.allowed = result?.approvals?.length ?? 0;
        return { action: 'allow', params: event.params };
      }),
    );
  }

  /** Ends the call, since a host that is told no may never bring it up again. */
  private deny(known: Known, reason: string, byPerson = true): Observable<Verdict> {
    const request = { tool: NO_TOOL, judged: known.decision$, seekApprovals: () => of(undefined) };
    const denied = ({ event: { params } }: CallDecision): Observable<Screened> =>
      this.finish(known, { ...request, answered: { params, allowed: [], denial: reason, use: () => of(undefined) } });
    known.refused$ ??= kept(
      this.terms.scope(),
      byPerson ? known.decision$.pipe(mergeMap(denied)) : this.finish(known, request),
    );
    return known.refused$.pipe(map(() => ({ action: 'deny', reason })));
  }

  private finish({ call, judgedAt }: Known, request: Omit<ToolRequest, 'call'>): Observable<Screened> {
    return this.guard.runTool(this.terms.scope(), { call, startedAt: judgedAt, ...request });
  }

  private parsedLate({ call, decision$ }: Known, tool: Tool<unknown>): Observable<CallDecision> {
    const parse = (decision: CallDecision): Observable<CallDecision> =>
      validate(tool, decision.event.params, boundOf(this.terms.scope(), tool, call.name)).pipe(
        mergeMap((params) => (alike(params, decision.event.params) ? of(decision) : this.askFinals(decision, params))),
      );
    return decision$.pipe(mergeMap((decision) => (decision.result?.block ? of(decision) : parse(decision))));
  }

  /** There is no store to keep a deferred call in, so it waits as any other does. */
  private seek(
    scope: Scope,
    approve: RunOptions['approve'],
    needed: ApprovalsNeeded,
  ): Observable<Withheld | undefined> {
    const approvals = needed.approvals.map((one) =>
      one.deferred ? { ...one, deferred: false, timeoutMs: undefined } : one,
    );
    return seekApprovals(scope, approve, { ...needed, approvals });
  }
}
