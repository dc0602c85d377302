import { asyncScheduler, catchError, defer, EMPTY, map, mergeMap, of, throwError, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { extended } from '../../async/context.js';
import { within } from '../../async/wait.js';
import type { GuardFailure } from '../../../operators/types.js';
import { copy, frozenCopy } from '../../hooks/copy.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import { IN_TOOL } from '../../hooks/state/session-state.js';
import type { Approval, ApprovalRecord } from '../../hooks/results.js';
import type { ToolContext } from '../../messages/context.js';
import { textOf, type Params, type ToolCallBlock, type ToolResultMessage } from '../../messages/messages.js';
import { STAYS_INSIDE, staysInside, type Tool } from '../../messages/tool.js';
import { errorResult } from '../../sessions/transcript.js';
import type { End } from '../turn/lifetime.js';
import type { RanCall } from '../turn/outcome.js';
import type { Scope } from '../turn/scope.js';
import { isAmong, ownApproval, type ApprovalsNeeded, type Asker, type Withheld } from './approval.js';
import { noteCall, type CallDecision } from './call-log.js';
import { boundOf, judge, judgeAgain, whyBlocked, whyInvalid } from './judge.js';
import { cut, toResult } from './output.js';
import { withoutProgress } from './progress.js';
import { refused, screen, type Screened } from './screen.js';
import { InvalidArguments } from './validate.js';

export interface ToolRequest {
  readonly call: ToolCallBlock;
  /** The tool, or why the call must not run, if that is known already. */
  readonly tool: Tool<unknown> | string;
  /** Why its arguments could not be read. */
  readonly malformed?: string;
  /** It passed its guards in an earlier turn, and a person has now answered for it. */
  readonly answered?: Answered;
  /** What `judge` gave, where the guards had to be asked ahead of the run. */
  readonly judged?: Observable<CallDecision>;
  /** When it was judged, if that was earlier. */
  readonly startedAt?: number;
  /** What has come of the approvals that were asked as it was judged. */
  readonly records?: readonly ApprovalRecord[];
  readonly watcher?: CallWatcher;
  /** Asked once the tool has returned or thrown. If true, the call has not ended: its host will run it again. */
  readonly pauses?: () => boolean;
  /** Hears that a guard failed. It may give what the model is told in place of the veto's reason. */
  readonly onGuardFailure?: (failure: GuardFailure) => string | undefined;
  /** Emits why the call does not run, or undefined once all is allowed. See `seekApprovals`. */
  readonly seekApprovals: (scope: Scope, needed: ApprovalsNeeded) => Observable<Withheld | undefined>;
}

/** Is told raw values, to make of them what a person may see. */
export interface CallWatcher {
  /** What it has made of the arguments, once it has been told them. */
  readonly shownParams?: Params;
  /** The guards have passed it, with these arguments. */
  onCall(params: Params): void;
  onProgress(scope: Scope, call: ToolCallEvent, value: unknown): void;
  onEnd(): void;
}

export interface Answered {
  /** Exactly what was asked about. */
  readonly params: Params;
  readonly allowed: readonly Asker[];
  readonly records?: readonly ApprovalRecord[];
  readonly logged?: string;
  /** The id under which it was deferred. */
  readonly deferredAs?: string;
  /** What the model is told, if the answer was no. */
  readonly denial?: string;
  /** Uses the answer up. What it gives emits once that is on record. */
  readonly use: () => Observable<unknown>;
  readonly waits: () => boolean;
}

export const ABORTED = 'The call was aborted';

/** One tool call, from its guards to its screened result. */
class ToolRun {
  private readonly about: { readonly toolName: string; readonly toolCallId: string };
  private readonly scope: Scope;
  private readonly call: ToolCallBlock;
  private readonly startedAt: number;
  private readonly records: ApprovalRecord[];
  private params: Params;
  private logged?: string;
  /** Its place among the turn's calls that ran, once it has started. */
  private at?: number;
  private paused = false;

  constructor(
    scope: Scope,
    private readonly request: ToolRequest,
    private readonly ran: RanCall[],
  ) {
    this.call = request.call;
    this.startedAt = request.startedAt ?? asyncScheduler.now();
    this.about = { toolName: this.call.name, toolCallId: this.call.id };
    const inside = typeof request.tool !== 'string' && STAYS_INSIDE in request.tool;
    this.scope = scope.with(inside ? staysInside(this.about) : this.about);
    this.params = request.answered?.params ?? this.call.arguments;
    this.logged = request.answered?.logged;
    this.records = [...(request.answered?.records ?? request.records ?? [])];
  }

  run(): Observable<Screened> {
    const { scope } = this;
    const { tool, malformed, answered } = this.request;
    return defer(() => {
      if (answered?.denial !== undefined) return this.refuse('denied', answered.denial);
      if (typeof tool === 'string') return this.refuse('error', tool);
      return malformed === undefined ? this.guard(tool) : this.invalid(malformed);
    }).pipe(
      scope.lifetime.paired<Screened>(
        (end) => this.tellOf(end),
        () => scope.emitter.emit('tool_start', this.about),
      ),
    );
  }

  private guard(tool: Tool<unknown>): Observable<Screened> {
    const { scope } = this;
    const { answered, judged } = this.request;
    // What a person has allowed is neither rewritten nor parsed again.
    const decision$ = answered
      ? judgeAgain(scope, this.event(), answered, 'all')
      : (judged ?? judge(scope, tool, this.event()));
    return decision$.pipe(
      mergeMap((decision) => {
        const {
          event: { params },
          result,
          failure,
        } = decision;
        this.params = params;
        this.logged = decision.logged;
        const later = failure && this.request.onGuardFailure?.(failure);
        if (later) return this.refuse('error', later);
        if (result?.block) return this.refuse('blocked', whyBlocked(decision));
        this.request.watcher?.onCall(params);
        const { approvals = [] } = result ?? {};
        if (!tool.needsApproval) return this.approve(tool, approvals);
        return ownApproval(scope, tool, this.event(), boundOf(scope, tool, this.call.name)).pipe(
          mergeMap((own) => this.approve(tool, [...approvals, ...own])),
        );
      }),
      catchError((error: unknown) =>
        error instanceof InvalidArguments ? this.invalid(error.message) : throwError(() => error),
      ),
    );
  }

  private approve(tool: Tool<unknown>, asked: readonly Approval[]): Observable<Screened> {
    const { scope, call, params, logged, records } = this;
    const { answered, watcher } = this.request;
    const { allowed = [] } = answered ?? {};
    const approvals = asked.filter((asker) => !isAmong(allowed, asker));
    if (approvals.length === 0) return this.execute(tool);
    return this.request
      .seekApprovals(scope, { call, params, approvals, allowed, logged, records, shownParams: watcher?.shownParams })
      .pipe(mergeMap((withheld) => (withheld ? this.refuse(withheld.status, withheld.reason) : this.execute(tool))));
  }

  /** All that says it may have run is on record before it does. */
  private execute(tool: Tool<unknown>): Observable<Screened> {
    const { scope } = this;
    if (scope.lifetime.over) return EMPTY;
    const used$ = this.request.answered?.use();
    noteCall(scope, this.logged, 'running');
    // Both go through one hold, so either wait covers the other.
    const saved$ = scope.state.saving() ?? used$;
    const start = (): Observable<Screened> =>
      scope.services.registry.tracing.inPlace('tool_start', scope.ctx, (begin) => (begin(), this.start(tool)));
    return saved$?.pipe(mergeMap(start)) ?? start();
  }

  private start(tool: Tool<unknown>): Observable<Screened> {
    const { scope, call, params } = this;
    const { limits } = scope.services;
    if (scope.lifetime.over) return EMPTY;
    this.at = this.ran.push({ toolName: call.name, toolCallId: call.id, status: 'interrupted' }) - 1;
    const onProgress = (value: unknown): void => {
      scope.emitter.emitRaw('tool_progress', { ...this.about, value });
      this.request.watcher?.onProgress(scope, this.event(), value);
    };
    // Only a recording needs the mark.
    const ctx = scope.emitter.watched ? extended(scope.ctx, { [IN_TOOL]: true }) : scope.ctx;
    return within(boundOf(scope, tool, this.call.name), (wait) =>
      withoutProgress(tool.execute(copy(params), wait.contextFrom(ctx as ToolContext)), wait, onProgress),
    ).pipe(
      map((output) => toResult(call, output)),
      catchError((error: unknown) => of(errorResult(call, messageOf(error)))),
      mergeMap((output) => (this.request.pauses?.() ? this.pause() : this.screen(cut(output, limits)))),
    );
  }

  private pause(): Observable<Screened> {
    this.paused = true;
    return of(refused(this.call, 'deferred', 'The call waits, and has no result yet.'));
  }

  private screen(output: ToolResultMessage): Observable<Screened> {
    const { emitter } = this.scope;
    const status = output.isError ? 'error' : 'ok';
    this.ran[this.at as number] = { toolName: this.call.name, toolCallId: this.call.id, status };
    noteCall(this.scope, this.logged, status);
    this.logged = undefined;
    if (emitter.watched) emitter.emitRaw('tool_output', { params: this.params, result: frozenCopy(output) });
    return screen(this.scope, this.event(), output);
  }

  private invalid(problem: string): Observable<Screened> {
    return this.refuse('error', whyInvalid(this.call.name, problem));
  }

  private refuse(status: Screened['status'], reason: string): Observable<Screened> {
    // An error is a missing tool, which another process may have.
    if (status !== 'error') this.request.answered?.use();
    // A guard's reason may quote a real value, and another host has no write point to mask it.
    return of(refused(this.call, status, this.scope.state.mask(reason)));
  }

  private tellOf({ value, error, aborted }: End<Screened>): void {
    const { scope, about } = this;
    const { answered, watcher } = this.request;
    const status = value?.status ?? (aborted ? 'aborted' : 'error');
    if (this.paused) return scope.emitter.emit('tool_end', { status, ...about });
    if (this.at !== undefined) noteCall(scope, this.logged, 'error');
    // An answer that was not used up leaves its call waiting, as it was.
    else noteCall(scope, this.logged, status === 'deferred' || answered?.waits() ? 'admitted' : undefined);
    watcher?.onEnd();
    scope.emitter.emit('tool_end', { status, ...about });
    const afterwards = (): object => {
      if (!value) return { error: aborted ? ABORTED : messageOf(error) };
      const { content, details, isError } = frozenCopy(value.result);
      return {
        result: { content, details },
        ...((isError || value.status === 'deferred') && { error: textOf(value.result) }),
      };
    };
    scope.fireEnd(scope.points.after_tool_call, () => ({
      ...this.event(),
      status,
      ...(this.records.length > 0 && { approvals: frozenCopy(this.records) }),
      ...(answered?.deferredAs && { deferredAs: answered.deferredAs }),
      durationMs: asyncScheduler.now() - this.startedAt,
      ...afterwards(),
    }));
  }

  private event(params = this.params): ToolCallEvent {
    return { toolName: this.call.name, toolCallId: this.call.id, params, runId: this.scope.ctx.runId };
  }
}

/** Cold: the one way to run a tool. Emits the call's result, whatever became of the call. If the tool starts, it is added to `ran`. */
export const runTool = (scope: Scope, request: ToolRequest, ran: RanCall[]): Observable<Screened> =>
  defer(() => new ToolRun(scope, request, ran).run());
