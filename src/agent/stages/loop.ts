import { EMPTY, expand, Observable, of } from 'rxjs';
import { andThen } from '../../async/and-then.js';
import { trampoline } from '../../async/trampoline.js';
import { linkOf, withLink } from '../run/link.js';
import { withPrompt } from '../run/prompt.js';
import { hasOpenResponse, storeResponse } from '../run/response.js';
import type { Stage, Turn } from '../turn/turn.js';
import { always, through } from './stage.js';

const goesOn = ({ again, settled }: Turn): boolean => again === true && !settled;

/** An answer that is still on the turn when it goes round has flowed on, and the next pass builds on it. */
const keepResponse = always((turn, run) =>
  hasOpenResponse(turn) ? withPrompt(run, turn, (prompted) => storeResponse(run, prompted)) : turn,
);

/** Pipes the turn through `stages` once, and again for as long as it comes out with `again` set. */
export const loop = (...stages: readonly Stage[]): Stage =>
  andThen((first: Turn) => {
    if (first.settled) return first;
    const inTurn = trampoline();
    // Each pass has a source of its own, so a `retry` repeats that pass alone.
    const pass = (turn: Turn): Observable<Turn> =>
      new Observable((subscriber) =>
        inTurn(() => through(of({ ...turn, again: false }), stages).subscribe(subscriber)),
      );
    const nextPass = (turn: Turn): Observable<Turn> =>
      hasOpenResponse(turn)
        ? keepResponse(of(turn)).pipe(andThen((kept) => (kept.settled ? kept : pass(kept))))
        : pass(turn);
    // A second loop builds on the answer of the first.
    return (linkOf(first).leftLoop ? nextPass(first) : pass(first)).pipe(
      expand((turn) => (goesOn(turn) ? nextPass(turn) : EMPTY)),
      andThen((turn) => (goesOn(turn) ? EMPTY : withLink(turn, { leftLoop: true }))),
    );
  });
