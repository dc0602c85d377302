import { asyncScheduler, filter, mergeMap, noop, Observable } from 'rxjs';
import type { ClaimResult } from '../../operators/claiming.js';
import { mergeLastDefined } from '../../operators/merge.js';
import type { Logger, Place, Report } from '../../operators/types.js';
import { copyMetadata } from '../async/context.js';
import type { HookContext } from '../messages/context.js';
import { attempt } from '../errors/errors.js';
import { canonical } from '../messages/json.js';
import { Broadcast } from './broadcast.js';
import { editsIn, takesEdits } from './edits.js';
import type { Rules } from './point.js';
import { rehearsal } from './rehearsal.js';
import { passageOf, type Passage } from './shadow/passage.js';

export type TraceOutcome = 'ok' | 'changed' | 'vetoed' | 'claimed' | 'failed' | 'timed_out' | 'aborted' | 'skipped';

/** One handler's part in one dispatch. It holds no payload. */
export interface Trace {
  readonly hook: string;
  readonly pluginId: string;
  readonly priority: number;
  /**
   * `ok` changed nothing, and `changed` rewrote or added something. `aborted` was cancelled while it ran. `skipped`
   * never started, because of its `matcher` or an earlier veto, claim or abort.
   */
  readonly outcome: TraceOutcome;
  /** The veto's reason, the error, or why the handler was skipped. */
  readonly reason?: string;
  /** The handler failed, and `onError: 'block'` made that a veto. */
  readonly failedClosed?: true;
  /** The handler was skipped by its own matcher, and not because of another handler. */
  readonly unmatched?: true;
  /** The answer asks for approval. Its outcome is `changed`, whether or not it rewrites the call too. */
  readonly asked?: true;
  /** The handler is a shadow: all the rest says what it would have done. This may come after its turn has ended. */
  readonly shadow?: true;
  /** On a point that has a shadow: a number that the traces of one dispatch share. */
  readonly dispatch?: number;
  /** There too, for `changed`: a number that the changes of one dispatch share if they say the same. */
  readonly change?: number;
  readonly startedAt: number;
  readonly durationMs: number;
  readonly agentId?: string;
  readonly runId?: string;
  readonly sessionKey?: string;
  readonly toolName?: string;
  readonly toolCallId?: string;
}

/** The reason, for a record that is to hold no message's text. A veto's is the plugin's own words, but an error may quote anything. */
export const ownWordsIn = ({ outcome, reason }: Trace): string | undefined =>
  outcome === 'failed' ? undefined : reason;

/** A trace with what the handler saw and said. These are live objects: copy what you keep. */
export interface DetailedTrace extends Trace, Pick<HookContext, 'lineage'> {
  readonly event: unknown;
  readonly answer: unknown;
  /** The event as this answer leaves it, on a point that hands rewrites on. */
  readonly rewritten: unknown;
  /** The handler gave no such answer, but edited the event in place to the same effect. */
  readonly inPlace?: true;
  /** The background subagent whose result is being handed on, in the name of its parent's `runId`. */
  readonly childRunId?: string;
  /** It only masked what an approver is shown, and so decided nothing of the turn. */
  readonly forShow?: true;
}

/** A `ctx` carries `childRunId` under this key, through every copy that is made of it. */
export const CHILD_RUN = Symbol('turnstream.childRun');

/** And `forShow` under this one. */
export const FOR_SHOW = Symbol('turnstream.forShow');

export interface AboutChild {
  readonly [CHILD_RUN]?: string;
}

/** Whether two values read the same. One that has no JSON form is like nothing else. */
export function alike(a: unknown, b: unknown): boolean {
  try {
    if (a === b || (typeof a === 'string' && typeof b === 'string')) return a === b;
    return JSON.stringify(a) === JSON.stringify(b);
  } catch {
    return false;
  }
}

const A_REASON = 'A reason';

/** What an answer that is no veto says anew. A reason for one, as in `{ block: false, blockReason }`, is nothing new. */
function newsIn(answer: unknown, event: unknown, { veto }: Rules): [field: string, value: unknown][] {
  if (typeof answer !== 'object' || answer === null) return alike(answer, event) ? [] : [['', answer]];
  const before = Object(event) as Record<string, unknown>;
  const isReason = (field: string): boolean =>
    (Object(veto?.make(A_REASON)) as Record<string, unknown>)[field] === A_REASON;
  return Object.entries(answer).filter(([field, value]) =>
    field in before
      ? value !== undefined && !alike(value, before[field])
      : (Boolean(value) || value === 0) && !isReason(field),
  );
}

function outcomeOf(rules: Rules, { status, answer, event }: Report<unknown, unknown>): TraceOutcome {
  if (status !== 'answered') return status;
  if (answer === undefined || rules.mode === 'void') return 'ok';
  if (rules.mode === 'claiming') return (answer as ClaimResult).handled ? 'claimed' : 'ok';
  if (rules.veto?.is(answer)) return 'vetoed';
  return (rules.changes?.(answer, event) ?? newsIn(answer, event, rules).length > 0) ? 'changed' : 'ok';
}

/** The report as it would be, had the handler answered with what it did to the event in place. */
function withEdits(rules: Rules, report: Report<unknown, unknown>, before: unknown): typeof report | undefined {
  const edits = before !== undefined && outcomeOf(rules, report) === 'ok' && editsIn(rules, before, report.event);
  if (!edits) return undefined;
  const said = Object.entries(report.answer ?? {}).filter(([, value]) => value !== undefined);
  return { ...report, event: before, answer: { ...edits, ...Object.fromEntries(said) } };
}

function rewrittenBy({ mode, merge = mergeLastDefined, apply }: Rules, report: Report<unknown, unknown>): unknown {
  const { event, answer, handler } = report;
  if (answer === undefined) return undefined;
  return apply?.(event, mode === 'sync' ? answer : merge(undefined, answer, { event, pluginId: handler.pluginId }));
}

/** Without the traces of a replay on the same hooks. They carry real runs' ids, so no log, metric or record may take them. */
export const liveOnly = <Item extends Trace>({ stream }: Broadcast<Item>): Observable<Item> =>
  stream.pipe(filter(() => !rehearsal()));

/** What a recorder or a replay knows a handler by, or a step of the agent's own. */
export interface Placed extends Pick<Trace, 'hook' | 'pluginId'> {
  readonly shadow?: boolean;
  readonly stream?: unknown;
  readonly isVoid?: boolean;
  readonly isStep?: boolean;
}

export type Placer = (handler: Placed, ctx: HookContext & AboutChild) => Place | undefined;

const inTurn = (first: Place, second: Place): Place => ({
  enter: (start) => first.enter(() => second.enter(start)),
  leave: (end, waited) => first.leave(() => second.leave(end, waited), waited),
});

/** The two streams of traces. */
export class Tracing {
  /** The recorders and replays on these hooks. Each listens to `detailed` too. */
  readonly placers = new Set<Placer>();
  readonly brief: Broadcast<Trace>;
  readonly detailed: Broadcast<DetailedTrace>;

  constructor(logger: Logger) {
    this.brief = new Broadcast('trace$', logger);
    this.detailed = new Broadcast('trace$', logger);
  }

  placeOf(what: Placed, ctx: HookContext): Place | undefined {
    const places = [...this.placers].flatMap((placer) => placer(what, ctx) ?? []);
    return places.length > 0 ? places.reduce(inTurn) : undefined;
  }

  /**
   * For a step of the agent's own that waits for the store, which takes no time in a replay. `work` calls `begin` once
   * that wait is over. A recorder notes when, and a replay holds all of `work` until then.
   */
  inPlace<Value>(step: string, ctx: HookContext, work: (begin: () => void) => Observable<Value>): Observable<Value> {
    const place = this.placers.size > 0 && this.placeOf({ hook: step, pluginId: 'agent', isStep: true }, ctx);
    if (!place) return work(noop);
    const entered$ = new Observable<void>((subscriber) =>
      place.enter(() => (subscriber.next(), subscriber.complete())),
    );
    return entered$.pipe(mergeMap(() => work(() => place.leave(noop, false))));
  }
}

interface Wording {
  readonly forLog: (text: string, ctx: object) => string;
  /** Without what tells one placeholder from another, since a shadow makes its own. */
  readonly bare: (text: string) => string;
}

/** Turns one point's reports into traces, while anyone is listening. */
export class Tracer {
  /** Its point has a shadow, which is handed the rewrites that are noted here. */
  shadowed = false;
  readonly copy?: <Event>(event: Event) => Event;

  constructor(
    private readonly hook: string,
    private readonly rules: Rules,
    private readonly tracing: Tracing,
    private readonly wording: Wording,
    builtIn: boolean,
  ) {
    if (builtIn && takesEdits(rules)) this.copy = (event) => copyMetadata(event);
  }

  get observed(): boolean {
    return this.tracing.brief.observed || this.tracing.detailed.observed || this.shadowed;
  }

  placeOf({ pluginId, shadow, stream }: Omit<Placed, 'hook'>, ctx: HookContext): Place | undefined {
    const { hook, tracing } = this;
    if (tracing.placers.size === 0) return undefined;
    return tracing.placeOf({ hook, pluginId, shadow, stream, isVoid: this.rules.mode === 'void' }, ctx);
  }

  report(given: Report<unknown, unknown>, ctx: Partial<HookContext> & AboutChild, before?: unknown): void {
    const { agentId, runId, sessionKey, toolName, toolCallId, lineage, [CHILD_RUN]: childRunId } = ctx;
    const { hook, rules, tracing } = this;
    const edited = withEdits(rules, given, before);
    const report = edited ?? given;
    const passage = passageOf(ctx);
    const { handler, startedAt, event, answer } = report;
    const outcome = outcomeOf(rules, report);
    const why = outcome === 'vetoed' ? rules.veto?.reason(answer) : undefined;
    const reason = outcome === 'vetoed' ? why && this.wording.forLog(why, ctx) : report.reason;
    const trace: Trace = {
      hook,
      pluginId: handler.pluginId,
      priority: handler.priority,
      outcome,
      ...(reason !== undefined && { reason }),
      ...(report.status !== 'answered' && answer !== undefined && { failedClosed: true }),
      ...(report.unmatched && { unmatched: true }),
      ...(outcome === 'changed' && rules.asks?.(answer) && { asked: true }),
      ...(handler.shadow && { shadow: true }),
      ...(passage && { dispatch: passage.number }),
      ...(passage && outcome === 'changed' && { change: this.noteChange(passage, report) }),
      startedAt,
      durationMs: asyncScheduler.now() - startedAt,
      ...(agentId !== undefined && { agentId }),
      runId,
      sessionKey,
      ...(toolName !== undefined && { toolName }),
      ...(toolCallId !== undefined && { toolCallId }),
    };
    tracing.brief.emit(trace);
    if (!tracing.detailed.observed) return;
    tracing.detailed.emit({
      event,
      answer,
      rewritten: rewrittenBy(rules, report),
      ...(edited && { inPlace: true }),
      ...(FOR_SHOW in ctx && { forShow: true }),
      childRunId,
      lineage,
      ...trace,
    });
  }

  private noteChange(passage: Passage, report: Report<unknown, unknown>): number {
    const { handler, event, answer } = report;
    const after = rewrittenBy(this.rules, report);
    if (after !== undefined) {
      const rewrite = copyMetadata({ pluginId: handler.pluginId, before: event, after });
      if (handler.shadow) passage.tried.set(handler, rewrite);
      else passage.enforced.push(rewrite);
    }
    const news = attempt(() => canonical(Object.fromEntries(newsIn(answer, event, this.rules))));
    return passage.numberOf(this.wording.bare(news ?? ''));
  }
}
