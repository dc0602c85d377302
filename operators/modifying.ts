import { defer, reduce, type Observable, type OperatorFunction } from 'rxjs';
import { askInOrder, askTogether, type Answered } from './ask.js';
import type { Dispatch } from './dispatch.js';
import { inOrder } from './in-order.js';
import { prepare, type Handlers, type HookOptions } from './options.js';
import { mergeLastDefined, type Merge } from './merge.js';
import type { AttributedDecision, Decision, Handler } from './types.js';

export interface ModifyingRules<Event, Result> {
  /** Folds an answer into the result so far. Default: `mergeLastDefined`. */
  readonly merge?: Merge<Result, Event>;
  /** Gives the event that the next handler sees, from the merged result. Default: the same event. */
  readonly apply?: (event: Event, result: Result) => Event;
  /** Once this holds for the merged result, no later handler starts. */
  readonly until?: (result: Result) => boolean;
  /** Starts all handlers together, and folds their answers in priority order. It excludes `apply` and `until`. */
  readonly concurrent?: boolean;
}

/** Cold: folds the handlers' answers into `start`, and emits the decision once. */
export function modify<Event, Result>(
  handlers: readonly Handler<Event, Result>[],
  start: AttributedDecision<Event, Result>,
  dispatch: Dispatch<Event, Result>,
  { merge = mergeLastDefined, apply, until, concurrent }: ModifyingRules<Event, Result>,
): Observable<AttributedDecision<Event, Result>> {
  const fold = (soFar: typeof start, { handler, result: answer, failure }: Answered<Event, Result>): typeof start => {
    const result = merge(soFar.result, answer, { event: soFar.event, pluginId: handler.pluginId });
    const event = apply ? apply(soFar.event, result) : soFar.event;
    if (!until?.(result)) return { event, result, stoppedBy: undefined };
    dispatch.skipAfter(handlers, handler, event, 'stopped it');
    return { event, result, stoppedBy: handler.pluginId, failure };
  };
  if (concurrent) return askTogether(handlers, start, dispatch).pipe(reduce(fold, start));
  return defer(() => {
    let latest = start;
    return askInOrder(handlers, () => latest, dispatch).pipe(
      reduce((soFar, answered) => (latest = fold(soFar, answered)), start),
    );
  });
}

/** Handlers that run together can neither see each other's rewrites nor keep each other from starting. */
export function checkConcurrent(
  name: string,
  rules: { concurrent?: boolean; apply?: unknown; until?: unknown; veto?: unknown },
): void {
  if (!rules.concurrent) return;
  if (rules.apply) throw new TypeError(`${name} cannot be concurrent: its handlers see each other's rewrites`);
  if (rules.until ?? rules.veto) throw new TypeError(`${name} cannot be concurrent: one handler can stop the others`);
}

/**
 * Modifying mode: one handler at a time, each seeing the event as rewritten so far. Emits one decision per event.
 *
 * @example
 * drafts$.pipe(modifyingHook([trim, sign], { apply: (draft, { text }) => ({ ...draft, text }) }));
 */
export function modifyingHook<Event, Result, Context extends object = object>(
  handlers: Handlers<Event, Result, Context>,
  options: ModifyingRules<Event, Result> & HookOptions<Event, Result, Context> = {},
): OperatorFunction<Event, Decision<Event, Result>> {
  checkConcurrent('modifyingHook', options);
  const { listFor, dispatchFor } = prepare('modifyingHook', handlers, options, [
    'key',
    'veto',
    'merge',
    'apply',
    'until',
    'concurrent',
  ]);
  return inOrder(
    (event) => modify(listFor(event), { event, result: undefined }, dispatchFor(event), options),
    options.key,
  );
}
