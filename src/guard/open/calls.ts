import {
  asyncScheduler,
  catchError,
  defer,
  finalize,
  map,
  mergeMap,
  noop,
  of,
  tap,
  throwError,
  type Observable,
} from 'rxjs';
import { frozenCopy } from '../../hooks/copy.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import type { ApprovalRecord, ApprovalReply } from '../../hooks/results.js';
import { alike } from '../../hooks/trace.js';
import type { ToolContext } from '../../messages/context.js';
import { jsonOf } from '../../messages/json-text.js';
import { toolCallsOf, type Params, type ToolCallBlock } from '../../messages/messages.js';
import { roundedAmong, roundedIn } from '../../messages/rounded.js';
import { STAYS_INSIDE, staysInside, type Tool } from '../../messages/tool.js';
import type { ModelAnswer } from '../model/answer-builder.js';
import type { ApprovalRequest } from '../turn/approval-request.js';
import {
  isAmong,
  LONGEST_WAIT_MS,
  refusalOf,
  requestFor,
  resolvedBy,
  seekApprovals,
  tellResolution,
  type ApprovalsNeeded,
  type Asker,
  type Resolved,
  type Withheld,
} from '../tools/approval.js';
import { noteCall, type CallDecision } from '../tools/call-log.js';
import { boundOf, judgeAgain, whyBlocked, whyInvalid } from '../tools/judge.js';
import { cut, toResult } from '../tools/output.js';
import { ABORTED, type ToolRequest } from '../tools/run-tool.js';
import { refused, type Screened } from '../tools/screen.js';
import { InvalidArguments, validate } from '../tools/validate.js';
import type { TurnGuard } from '../turn-guard.js';
import type { Scope } from '../turn/scope.js';
import { kept, pending } from './pending.js';
import type { JudgeOptions, RunOptions, ToolCall, Verdict } from './types.js';
import { keepWaiting, takeWaiting, type Question, type Waiting } from './waiting.js';

/** What is known of a call, from when it is first judged to when it runs. */
interface Known {
  readonly key: string;
  readonly call: ToolCallBlock;
  readonly judgedAt: number;
  /** Its arguments were parsed as it was judged. */
  readonly parsed: boolean;
  readonly decision$: Observable<CallDecision>;
  decision?: CallDecision;
  verdict$?: Observable<Verdict>;
  /** The guards' questions, as the host was given them. */
  asked?: readonly Question[];
  readonly records: ApprovalRecord[];
  /** How many of its approvals have been given. */
  allowed: number;
  /** Those that it was given in an earlier turn, which are not among its decision's. */
  readonly earlier?: readonly Asker[];
  /** Set once it is refused, which is its end. */
  refused$?: Observable<Screened>;
}

export const toolOf = (execute: (params: Params, ctx: ToolContext) => unknown): Tool<unknown> => ({
  description: '',
  parameters: {},
  execute,
});

const NO_TOOL = toolOf(noop);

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
  /** The model's latest answer, which knows whose arguments could not be read. */
  latest?: ModelAnswer;
  private readonly known = new Map<string, Known>();
  /** Those that the host was allowed to run. They outlive their step, since a tool may call the model. */
  private readonly running = new Set<Known>();
  /** Those whose tool is being run here. */
  private readonly started = new Set<Known>();
  /** By the key of a call as the host was given it: the arguments that the model wrote. */
  private readonly written = new Map<string, Params>();
  /** The keys of its calls in the session's log. */
  private readonly logged = new Set<string>();

  constructor(
    private readonly guard: TurnGuard,
    private readonly terms: CallsTerms,
  ) {}

  /** Some servers give every call the same id, so what is known holds for one answer of the model. */
  nextStep(): void {
    this.known.clear();
  }

  mask(call: ToolCall): Params {
    const params = this.terms.scope().state.mask(call.params);
    if (alike(params, call.params)) return call.params;
    this.written.set(keyOf({ ...call, params }), call.params);
    return params;
  }

  /** Gives an end to the calls that the host is running by itself, which it cannot screen any more. */
  abort(): void {
    for (const { call, decision, judgedAt, records } of this.running) {
      const about = { toolName: call.name, toolCallId: call.id };
      const scope = this.terms.scope().with(about);
      this.guard.ran.push({ ...about, status: 'interrupted' });
      scope.fireEnd(scope.points.after_tool_call, () => ({
        ...(decision as CallDecision).event,
        status: 'aborted' as const,
        ...(records.length > 0 && { approvals: frozenCopy(records) }),
        durationMs: asyncScheduler.now() - judgedAt,
        error: ABORTED,
      }));
    }
  }

  /** A call that the host was allowed to run, and has said no more of, may have run. */
  end(): void {
    const scope = this.terms.scope();
    for (const key of this.logged) {
      const { open, table } = scope.state.calls;
      if (open.has(key)) noteCall(scope, key, table.get(key)?.stage === 'running' ? 'error' : undefined);
    }
  }

  judge(call: ToolCall, { schema, resume }: JudgeOptions): Observable<Verdict> {
    const known = this.lookUp(call, schema && { ...NO_TOOL, parameters: schema }, resume);
    return (known.verdict$ ??= kept(this.terms.scope(), this.verdictOf(known)));
  }

  run(call: ToolCall, tool: Tool<unknown> | string, options: RunOptions): Observable<Screened> {
    if (options.pauses) identified(call, 'runTool');
    return this.runKnown(this.lookUp(call, typeof tool === 'string' ? undefined : tool), tool, options);
  }

  /** The host may name the call by the arguments that ran. */
  screen(call: ToolCall, replay: Tool<unknown>): Observable<Screened> {
    const ran = this.runningAs(identified(call, 'screen'));
    return this.runKnown(this.known.get(keyOf(call)) ?? ran ?? this.lookUp(call, replay), replay, {});
  }

  screenProgress(call: ToolCall, value: unknown): Observable<Screened> {
    const { decision, call: block } = this.runningAs(identified(call, 'screenProgress'), this.started) ?? {};
    if (!decision || !block) throw new Error(`The call to ${call.toolName} has no progress: it is not running`);
    const scope = this.terms.scope().with({ toolName: block.name, toolCallId: block.id });
    return this.guard.screen(scope, decision.event, cut(toResult(block, value), scope.services.limits));
  }

  private runningAs({ toolCallId, toolName }: ToolCall, others: Iterable<Known> = []): Known | undefined {
    return [...this.running, ...others].find(({ call: { id, name } }) => id === toolCallId && name === toolName);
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
    { approve = this.terms.approve, onProgress, pauses }: RunOptions,
  ): Observable<Screened> {
    this.running.delete(known);
    this.started.add(known);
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
      pauses,
      judged: known.parsed || typeof tool === 'string' ? known.decision$ : this.parsedLate(known, tool),
      seekApprovals: (scope, needed) =>
        this.seek(scope, approve, { ...needed, approvals: needed.approvals.slice(known.allowed) }),
    }).pipe(
      // It has run, so it has had every approval.
      tap(({ status }) => status === 'deferred' && this.keep({ ...known, allowed: Infinity }, false)),
      finalize(() => this.started.delete(known)),
    );
  }

  defer(call: ToolCall, announce: boolean): void {
    const known = this.known.get(keyOf(identified(call, 'defer'))) ?? this.runningAs(call);
    if (!known?.decision)
      throw new Error(`The call to ${call.toolName} cannot be deferred: it has not been judged, or has run`);
    this.known.delete(known.key);
    this.running.delete(known);
    this.keep(known, announce);
  }

  private keep(known: Known, announce: boolean): void {
    const scope = this.terms.scope();
    const { key, parsed, decision } = known;
    const replaced = takeWaiting(scope, known.call.id);
    this.resolve({ ...replaced, records: [] }, () => ({ resolution: 'cancelled' }));
    noteCall(scope, replaced?.logged, undefined);
    const asked = announce ? known.asked : undefined;
    const { event, logged, result: { approvals = [] } = {} } = decision as CallDecision;
    const given = approvals.slice(0, known.allowed).map(({ pluginId, title }) => ({ pluginId, title }));
    const allowed = [...(known.earlier ?? []), ...given];
    keepWaiting(scope, known.call.id, { key, parsed, params: event.params, logged, asked, allowed });
    for (const { request } of asked ?? []) scope.emitter.emit('approval_requested', { request });
  }

  answer(call: ToolCall, reply: ApprovalReply): Observable<Verdict> {
    identified(call, 'answer');
    if (reply.decision === 'deny') return this.takeNo(call, resolvedBy(reply));
    const known = this.lookUp(call, undefined, true);
    const { verdict$: given, asked } = known;
    const answered = (verdict: Verdict): Observable<Verdict> => {
      // A yes answers only questions that the host was given.
      if (verdict.action !== 'ask' || (!given && known.asked !== asked)) return of(verdict);
      const now = asyncScheduler.now();
      const refusal = this.resolve(known, ({ expiresAt = Infinity, allowedDecisions }) =>
        now <= expiresAt && allowedDecisions.includes(reply.decision) ? resolvedBy(reply) : { resolution: 'timeout' },
      );
      return refusal ? this.deny(known, refusal) : this.allow(known);
    };
    return (known.verdict$ = kept(
      this.terms.scope(),
      (known.verdict$ ?? this.verdictOf(known)).pipe(mergeMap(answered)),
    ));
  }

  /** A no is safe to take for whatever arguments the call had. One that we never judged is only kept from running. */
  private takeNo(call: ToolCall, no: Resolved): Observable<Verdict> {
    const reason = refusalOf(no) as string;
    const { toolName, toolCallId = '' } = call;
    const scope = this.terms.scope();
    const key = keyOf(call);
    let known = this.known.get(key);
    if (!known) {
      const { params = call.params, logged, asked, parsed } = takeWaiting(scope, toolCallId) ?? {};
      const block = { type: 'toolCall', id: toolCallId, name: toolName, arguments: params } as const;
      const decision$ = of({ event: { toolName, toolCallId, params }, result: undefined, logged });
      known = {
        key,
        call: block,
        judgedAt: asyncScheduler.now(),
        parsed: true,
        decision$,
        asked,
        records: [],
        allowed: 0,
      };
      if (parsed === undefined) known.refused$ = of(refused(block, 'denied', reason));
      this.known.set(key, known);
    }
    this.resolve(known, () => no);
    return (known.verdict$ = this.deny(known, reason));
  }

  /** What keeps these arguments from being taken for what was written. */
  private whyUnread(id: string, params: Params, raw: ToolCall['raw']): string | undefined {
    const { message, malformed, rounded } = this.latest ?? {};
    // Arguments that could not be read stand in the answer as none.
    const known = rounded?.get(id) ?? (Object.keys(params).length === 0 ? malformed?.get(id) : undefined);
    if (typeof raw === 'string') return known ?? roundedIn(raw);
    // Those of a call that is in no answer, or that the host has repaired, were parsed out of our sight.
    const wasRead =
      message && toolCallsOf(message).some((call) => call.id === id && (!raw || alike(call.arguments, raw)));
    return known ?? (wasRead ? undefined : roundedAmong(raw ?? params));
  }

  private lookUp(given: ToolCall, tool: Tool<unknown> | undefined, resume = false): Known {
    const scope = this.terms.scope();
    const { toolName, toolCallId = scope.services.newId() } = given;
    const key = keyOf({ ...given, toolCallId });
    const params = this.written.get(key) ?? given.params;
    const found = this.known.get(key);
    if (found) return found;
    const refusal$ = this.terms.refusal(toolName);
    const earlier = resume ? takeWaiting(scope, toolCallId, key) : undefined;
    const event = { toolName, toolCallId, params, runId: scope.ctx.runId };
    const about = STAYS_INSIDE in given ? staysInside({ toolName, toolCallId }) : { toolName, toolCallId };
    const unread = earlier ? undefined : this.whyUnread(toolCallId, params, given.raw);
    // The gate comes first, and only then does an earlier judgement count.
    const decide = (blockReason: string | undefined): Observable<CallDecision> => {
      const { logged } = earlier ?? {};
      if (blockReason !== undefined) return of({ event, result: { block: true, blockReason }, logged });
      if (unread) return throwError(() => new InvalidArguments(unread));
      if (earlier) return this.resume(event, earlier, about);
      return this.guard.judge(scope.with(about), tool ?? NO_TOOL, event);
    };
    const take = (decision: CallDecision): void => {
      const { logged, result: { block, approvals = [] } = {} } = (known.decision = decision);
      if (logged !== undefined) this.logged.add(logged);
      if (!known.asked || (!block && approvals.length === known.asked.length)) return;
      this.resolve(known, () => ({ resolution: 'cancelled' }));
      known.asked = undefined;
    };
    const known: Known = {
      key,
      call: { type: 'toolCall', id: toolCallId, name: toolName, arguments: params },
      judgedAt: asyncScheduler.now(),
      parsed: earlier?.parsed ?? tool !== undefined,
      decision$: kept(scope, refusal$.pipe(mergeMap(decide), tap(take))),
      asked: earlier?.asked,
      earlier: earlier?.allowed,
      records: [],
      allowed: 0,
    };
    this.known.set(key, known);
    return known;
  }

  /** Time has passed since the call was judged, so every guard has its say again. */
  private resume(
    event: ToolCallEvent,
    { params, logged, asked = [], allowed }: Waiting,
    about: object,
  ): Observable<CallDecision> {
    const { toolName, toolCallId = '' } = event;
    const [first] = asked;
    const approval = first && ({ id: first.request.id, decision: 'allow-once', toolName, toolCallId } as const);
    const result = { approvals: asked.map((question) => question.approval) };
    return this.judgeAgain({ event: { ...event, params }, result, logged }, 'all', { ...about, approval }, allowed);
  }

  /** What was asked before is not asked twice. */
  private judgeAgain(
    { event, result: { approvals = [] } = {}, logged }: CallDecision,
    who: 'finals' | 'all',
    told?: Pick<ToolContext, 'approval'>,
    earlier: readonly Asker[] = [],
  ): Observable<CallDecision> {
    const allowed = [...earlier, ...approvals];
    const scope = this.terms.scope().with({ toolName: event.toolName, toolCallId: event.toolCallId, ...told });
    return judgeAgain(scope, event, { allowed, logged }, who).pipe(
      map((again) => {
        const more = again.result?.approvals?.filter((asker) => !isAmong(allowed, asker)) ?? [];
        return again.result?.block ? again : { ...again, result: { approvals: [...approvals, ...more] } };
      }),
    );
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
        const needed = { call, params: decision.event.params, approvals, records: known.records };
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
  private resolve(
    known: Pick<Known, 'asked' | 'records'>,
    resolvedOf: (request: ApprovalRequest) => Resolved,
  ): string | undefined {
    const { asked = [] } = known;
    known.asked = [];
    const refusals = asked.map(({ approval, request }) => {
      const resolved = resolvedOf(request);
      known.records.push(tellResolution(this.terms.scope(), request, resolved, approval));
      return refusalOf(resolved, approval);
    });
    return refusals.find(Boolean);
  }

  private allow(known: Known): Observable<Verdict> {
    return known.decision$.pipe(
      map(({ event, result, logged }) => {
        noteCall(this.terms.scope(), logged, 'running');
        this.running.add(known);
        known.allowed = result?.approvals?.length ?? 0;
        return { action: 'allow', params: event.params };
      }),
    );
  }

  /** Ends the call, since a host that is told no may never bring it up again. */
  private deny(known: Known, reason: string, byPerson = true): Observable<Verdict> {
    const request = { tool: NO_TOOL, judged: known.decision$, seekApprovals: () => of(undefined) };
    const denied = ({ event: { params }, logged }: CallDecision): Observable<Screened> => {
      const answered = { params, logged, allowed: [], denial: reason, use: () => of(undefined), waits: () => false };
      return this.finish(known, { ...request, answered });
    };
    known.refused$ ??= kept(
      this.terms.scope(),
      byPerson ? known.decision$.pipe(mergeMap(denied)) : this.finish(known, request),
    );
    return known.refused$.pipe(map(() => ({ action: 'deny', reason: this.terms.scope().state.mask(reason) })));
  }

  private finish({ call, judgedAt, records }: Known, request: Omit<ToolRequest, 'call'>): Observable<Screened> {
    return this.guard.runTool(this.terms.scope(), { call, startedAt: judgedAt, records, ...request });
  }

  private parsedLate({ call, decision$ }: Known, tool: Tool<unknown>): Observable<CallDecision> {
    const parse = (decision: CallDecision): Observable<CallDecision> =>
      validate(tool, decision.event.params, boundOf(this.terms.scope(), tool, call.name)).pipe(
        mergeMap((params) =>
          alike(params, decision.event.params)
            ? of(decision)
            : this.judgeAgain({ ...decision, event: { ...decision.event, params } }, 'finals'),
        ),
      );
    return decision$.pipe(mergeMap((decision) => (decision.result?.block ? of(decision) : parse(decision))));
  }

  /** There is no store to keep a deferred call in, so it waits as any other does, and no longer than any other may. */
  private seek(
    scope: Scope,
    approve: RunOptions['approve'],
    needed: ApprovalsNeeded,
  ): Observable<Withheld | undefined> {
    const approvals = needed.approvals.map((one) =>
      one.deferred
        ? { ...one, deferred: false, timeoutMs: one.timeoutMs && Math.min(one.timeoutMs, LONGEST_WAIT_MS) }
        : one,
    );
    return seekApprovals(scope, approve, { ...needed, approvals });
  }
}
