import { asyncScheduler, catchError, defer, EMPTY, map, mergeMap, of, throwError, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { within, type Bound } from '../../async/wait.js';
import type { AttributedDecision, GuardFailure } from '../../../operators/types.js';
import { copy, frozenCopy } from '../../hooks/copy.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import type { Approval, ToolCallResult } from '../../hooks/results.js';
import type { ToolContext } from '../../messages/context.js';
import { textOf, type Params, type ToolCallBlock, type ToolResultMessage } from '../../messages/messages.js';
import type { Tool } from '../../messages/tool.js';
import { errorResult } from '../../sessions/transcript.js';
import type { End } from '../turn/lifetime.js';
import type { Scope } from '../turn/scope.js';
import { isAmong, ownApproval, type ApprovalsNeeded, type Asker, type Withheld } from './approval.js';
import { cut, toResult } from './output.js';
import { withoutProgress } from './progress.js';
import { refused, screen, type Screened } from './screen.js';
import { InvalidArguments, validate } from './validate.js';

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
  readonly watcher?: CallWatcher;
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
  /** What the model is told, if the answer was no. */
  readonly denial?: string;
  /** Uses the answer up. What it gives emits once that is on record. */
  readonly use: () => Observable<unknown>;
}

export type CallDecision = AttributedDecision<ToolCallEvent, ToolCallResult>;

export const whyBlocked = ({ result, stoppedBy }: CallDecision): string =>
  result?.blockReason || `The call was blocked by ${stoppedBy}.`;

export const whyInvalid = (toolName: string, problem: string): string =>
  `The arguments of ${toolName} are invalid: ${problem}`;

export function boundOf({ services }: Scope, { timeoutMs }: Tool<unknown>, name: string): Bound {
  const who = `The tool ${name}`;
  if (timeoutMs !== undefined) return { who, timeoutMs, setting: 'its timeoutMs' };
  return { who, timeoutMs: services.limits.toolMs, setting: 'limits.toolMs' };
}

/** Cold: puts a call to `before_tool_call`. Fails with `InvalidArguments` if what would run does not fit the tool. */
export function judge(scope: Scope, tool: Tool<unknown>, call: ToolCallEvent): Observable<CallDecision> {
  const { toolName, toolCallId, runId } = call;
  const [missed] = scope.services.registry.missed([toolName]);
  if (missed) {
    scope.logger.error(missed.message);
    return of({
      event: call,
      result: { block: true, blockReason: `${toolName} cannot be used: its guard is not in force.` },
    });
  }
  const prepare = ({ params: given }: ToolCallEvent): Observable<ToolCallEvent> =>
    validate(tool, given, boundOf(scope, tool, toolName)).pipe(
      map((params) => ({ toolName, toolCallId, params, runId })),
    );
  return scope.points.before_tool_call.decide(call, scope.ctx, { prepare });
}

/** One tool call, from its guards to its screened result. */
class ToolRun {
  private readonly about: { readonly toolName: string; readonly toolCallId: string };
  private readonly scope: Scope;
  private readonly call: ToolCallBlock;
  private readonly startedAt: number;
  private params: Params;

  constructor(
    scope: Scope,
    private readonly request: ToolRequest,
  ) {
    this.call = request.call;
    this.startedAt = request.startedAt ?? asyncScheduler.now();
    this.about = { toolName: this.call.name, toolCallId: this.call.id };
    this.scope = scope.with(this.about);
    this.params = request.answered?.params ?? this.call.arguments;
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
      ? scope.points.before_tool_call.decideAgain(this.event(), scope.ctx)
      : (judged ?? judge(scope, tool, this.event()));
    return decision$.pipe(
      mergeMap((decision) => {
        const {
          event: { params },
          result,
          failure,
        } = decision;
        this.params = params;
        // An answer is used up either way, or the call could be approved a second time beside the first.
        const later = failure && !answered && this.request.onGuardFailure?.(failure);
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
    const { scope, call, params } = this;
    const { allowed = [] } = this.request.answered ?? {};
    const approvals = asked.filter((asker) => !isAmong(allowed, asker));
    if (approvals.length === 0) return this.execute(tool);
    return this.request
      .seekApprovals(scope, { call, params, approvals, allowed, shownParams: this.request.watcher?.shownParams })
      .pipe(mergeMap((withheld) => (withheld ? this.refuse(withheld.status, withheld.reason) : this.execute(tool))));
  }

  private execute(tool: Tool<unknown>): Observable<Screened> {
    return this.request.answered?.use().pipe(mergeMap(() => this.start(tool))) ?? this.start(tool);
  }

  private start(tool: Tool<unknown>): Observable<Screened> {
    const { scope, call, params } = this;
    const { limits } = scope.services;
    if (scope.lifetime.over) return EMPTY;
    const onProgress = (value: unknown): void => {
      scope.emitter.emitRaw('tool_progress', { ...this.about, value });
      this.request.watcher?.onProgress(scope, this.event(), value);
    };
    return within(boundOf(scope, tool, this.call.name), (wait) =>
      withoutProgress(tool.execute(copy(params), wait.contextFrom(scope.ctx as ToolContext)), wait, onProgress),
    ).pipe(
      map((output) => toResult(call, output)),
      catchError((error: unknown) => of(errorResult(call, messageOf(error)))),
      mergeMap((output) => this.screen(cut(output, limits))),
    );
  }

  private screen(output: ToolResultMessage): Observable<Screened> {
    const { emitter } = this.scope;
    if (emitter.watched) emitter.emitRaw('tool_output', { params: this.params, result: frozenCopy(output) });
    return screen(this.scope, this.event(), output);
  }

  private invalid(problem: string): Observable<Screened> {
    return this.refuse('error', whyInvalid(this.call.name, problem));
  }

  private refuse(status: Screened['status'], reason: string): Observable<Screened> {
    // An error is a missing tool, which another process may have.
    if (status !== 'error') this.request.answered?.use();
    return of(refused(this.call, status, reason));
  }

  private tellOf({ value, error, aborted }: End<Screened>): void {
    const { scope, about } = this;
    this.request.watcher?.onEnd();
    scope.emitter.emit('tool_end', { status: value?.status ?? (aborted ? 'aborted' : 'error'), ...about });
    const afterwards = (): object => {
      if (!value) return { error: aborted ? 'The call was aborted' : messageOf(error) };
      const { content, details, isError } = frozenCopy(value.result);
      return {
        result: { content, details },
        ...((isError || value.status === 'deferred') && { error: textOf(value.result) }),
      };
    };
    scope.fireEnd(scope.points.after_tool_call, () => ({
      ...this.event(),
      durationMs: asyncScheduler.now() - this.startedAt,
      ...afterwards(),
    }));
  }

  private event(params = this.params): ToolCallEvent {
    return { toolName: this.call.name, toolCallId: this.call.id, params, runId: this.scope.ctx.runId };
  }
}

/** Cold: the one way to run a tool. Emits the call's result, whatever became of the call. */
export const runTool = (scope: Scope, request: ToolRequest): Observable<Screened> =>
  defer(() => new ToolRun(scope, request).run());
