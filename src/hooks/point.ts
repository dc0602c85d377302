import * as z from 'zod';
import { claimed, type ClaimResult } from '../../operators/claiming.js';
import type { ModifyingRules } from '../../operators/modifying.js';
import type { SyncRules } from '../../operators/sync.js';
import { callback, checkOptions } from '../messages/options.js';
import { isSchema } from '../messages/schema.js';

export type Mode = 'void' | 'modifying' | 'claiming' | 'sync';

/** How a point's answers say no. A veto always ends the dispatch, whatever the merge function. */
export interface Veto<Result> {
  readonly is: (answer: Result) => boolean;
  readonly reason: (answer: Result) => string | undefined;
  /** Builds the veto, also for an `onError: 'block'` handler that failed. */
  readonly make: (reason: string | undefined, pluginId?: string) => Result;
}

interface Row<Event> {
  /** One sentence, for the reference and the inspector. */
  readonly about?: string;
  /** The default deadline of its handlers, if not 15 s. */
  readonly timeoutMs?: number;
  /** Gives the name that a handler's `matcher` is compared with. Without it, `matcher` is refused. */
  readonly subject?: (event: Event) => string | undefined;
}

interface AnsweredRow<Event, Result> extends Row<Event> {
  /** Checks each answer. A wrong one is its handler's failure. */
  readonly result: z.ZodType<Result>;
}

interface GuardedRow<Event, Result> extends AnsweredRow<Event, Result> {
  /** How an answer says no, usually `flagVeto(flag, reasonField)`. */
  readonly veto?: Veto<Result>;
  /** On a point with no veto: the answer that stands in for an `onError: 'block'` handler that failed. */
  readonly failClosed?: () => Result;
  /** The default failure policy of its handlers, if not `block` with a `veto` and `skip` without. */
  readonly onError?: 'skip' | 'block';
  /** Allows `final` handlers, and names the fields that they may not answer with. */
  readonly final?: readonly (keyof Result & string)[];
  /** Gives each handler an event of its own, which it may mutate to no effect. */
  readonly isolate?: (event: Event) => Event;
  /** Whether the trace calls an answer `changed`. Default: it sets a field to something that the event does not say. */
  readonly changes?: (answer: Result, event: Event) => boolean;
  /** Whether the trace calls a `changed` answer `asked`. */
  readonly asks?: (answer: Result) => boolean;
}

/** A row of the catalog. Make one with `voidPoint`, `modifyingPoint`, `claimingPoint` or `syncPoint`. */
export interface Point<PointMode extends Mode = Mode, Event = unknown, Result = unknown> {
  readonly mode: PointMode;
  readonly about?: string;
  /** Carries the types, and is never set. */
  readonly types?: { readonly event: Event; readonly result: Result };
}

/** A row as the registry reads it, with its types erased. */
export type Rules = Point & Partial<GuardedRow<unknown, unknown>> & ModifyingRules<unknown, unknown>;

const text = z.string().optional();
const code = callback().optional();
const row = z.strictObject({ about: text, subject: code, timeoutMs: z.number().optional() });
const answered = row.extend({ result: z.custom(isSchema, 'Give the zod schema of an answer') });
const guarded = answered.extend({
  veto: z.object({ is: callback(), reason: callback(), make: callback() }).optional(),
  failClosed: code,
  onError: z.enum(['skip', 'block']).optional(),
  final: z.array(z.string()).optional(),
  isolate: code,
  changes: code,
  asks: code,
  apply: code,
  until: code,
});
const ROWS = {
  void: row,
  modifying: guarded.extend({ merge: code, concurrent: z.boolean().optional() }),
  claiming: answered,
  sync: guarded.omit({ timeoutMs: true }),
};

/** Refuses a user's point that has a field its mode has no use for: a misspelt `veto` would leave it without one. */
export function checkPoint(name: string, { mode, ...given }: Rules): void {
  checkOptions(`points.${name}`, ROWS[mode], given);
}

/** What stands in for an `onError: 'block'` handler that failed, on a point with no veto. */
export const failClosedOf = ({ mode, failClosed }: Rules): Rules['failClosed'] =>
  mode === 'claiming' ? claimed : failClosed;

/** Whether a handler here can say no, by a veto or a review. Such a handler blocks when it fails, unless it opts out. */
export const isGuardPoint = ({ veto }: Rules): boolean => veto !== undefined;

/** All handlers run together, and their answers are ignored. */
export const voidPoint = <Event>(row: Row<Event> = {}): Point<'void', Event, undefined> => ({ ...row, mode: 'void' });

/**
 * One handler at a time; `merge` folds their answers and `apply` hands the rewritten event on.
 *
 * @example
 * const before_refund = modifyingPoint<{ cents: number }, { cents?: number }>({
 *   result: z.object({ cents: z.number().optional() }),
 *   apply: (refund, { cents = refund.cents }) => ({ ...refund, cents }),
 * });
 */
export const modifyingPoint = <Event, Result>(
  row: GuardedRow<Event, Result> & ModifyingRules<Event, Result>,
): Point<'modifying', Event, Result> => ({ ...row, mode: 'modifying' });

/** One handler at a time, until one answers `handled: true`. */
export const claimingPoint = <Event, Result extends ClaimResult>(
  row: AnsweredRow<Event, Result>,
): Point<'claiming', Event, Result> => ({ ...row, mode: 'claiming' });

/** A synchronous pipeline; `apply` hands each answer's rewrite on. */
export const syncPoint = <Event, Result>(
  row: Omit<GuardedRow<Event, Result>, 'timeoutMs'> & SyncRules<Event, Result>,
): Point<'sync', Event, Result> => ({ ...row, mode: 'sync' });

/** The usual veto: a flag that is exactly `true`, and a field for the reason. */
export function flagVeto<Result>(flag: keyof Result & string, reasonField?: keyof Result & string): Veto<Result> {
  return {
    // A read by a variable key is slow where many keys pass, and every stored message's answers come this way.
    is:
      flag === 'block' ? (answer) => (answer as { block?: unknown }).block === true : (answer) => answer[flag] === true,
    reason: (answer) => (reasonField ? (answer[reasonField] as string | undefined) : undefined),
    make: (reason) =>
      ({ [flag]: true, ...(reasonField && reason !== undefined && { [reasonField]: reason }) }) as Result,
  };
}
