import { EMPTY, isObservable, takeUntil, type Observable } from 'rxjs';
import { andThen } from '../../async/and-then.js';
import type { Scope } from '../../guard/turn/scope.js';
import { withEdits } from '../run/edits.js';
import { linkOf } from '../run/link.js';
import type { Run } from '../run/run.js';
import type { Stage, Turn } from '../turn/turn.js';

/** Gives the turn at once if there is nothing to wait for. */
type Work = (turn: Turn, run: Run, scope: Scope) => Turn | Observable<Turn>;

/** A stage that every turn goes through. It acts on the turn as its operators left it, and not after the turn's end. */
export const always = (work: Work): Stage =>
  andThen((given: Turn) => {
    const { run } = linkOf(given);
    if (run.lifetime.over) return EMPTY;
    const turn = (run.latest = withEdits(given));
    const next = work(turn, run, run.scopeOf(turn));
    return isObservable(next) ? next.pipe(takeUntil(run.lifetime.ended$)) : next;
  });

/** A stage that a settled turn passes by. */
export const unlessSettled = (work: Work): Stage =>
  always((turn, run, scope) => (turn.settled ? turn : work(turn, run, scope)));

export const through = (turn$: Observable<Turn>, stages: readonly Stage[]): Observable<Turn> =>
  stages.reduce((source$, stage) => stage(source$), turn$);

/** A stage that sets up a turn, which a message that only steers another's has no need of. */
export const unlessSteering = (work: Work): Stage =>
  unlessSettled((turn, run, scope) => (run.placement.host ? turn : work(turn, run, scope)));

/** A stage for what a person sent, which the answer to an approval is not. */
export const unlessAnswering = (work: Work): Stage =>
  unlessSettled((turn, run, scope) => (run.placement.job?.answer ? turn : work(turn, run, scope)));
