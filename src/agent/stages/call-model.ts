import type { Observable } from 'rxjs';
import { after, andThen } from '../../async/and-then.js';
import { compactIfNearLimit } from '../run/compaction.js';
import { agentOf, linkOf, withResponse } from '../run/link.js';
import { withPrompt } from '../run/prompt.js';
import { propose } from '../run/propose.js';
import type { Run } from '../run/run.js';
import type { Stage, Turn } from '../turn/turn.js';
import { unlessSettled } from './stage.js';
import { takeOver } from './take-over.js';

/** The turn with its answer, if it needs no model for that. */
function answered({ proposals, answering }: Run, turn: Turn): Turn | undefined {
  // The call that a person has answered for is the turn's first step.
  if (answering?.repeat && !proposals.of(answering.repeat)?.stored) return withResponse(turn, answering.repeat);
  const own = proposals.of(turn.response);
  const { fate } = linkOf(turn);
  if (own?.supplied && !fate) return turn;
  // A `retry` or a resumed turn has come back to an answer that is stored. Asking again would give the user a second.
  const final = proposals.final !== own || !fate ? proposals.final?.stored : undefined;
  return final && withResponse(turn, final.response);
}

/** Emits once all is on disk and the turn has its slot. Undefined if that is so already. */
function readiness(run: Run): Observable<unknown> | undefined {
  const { slot } = run.placement;
  return run.saving()?.pipe(andThen(() => slot.ready())) ?? (slot.mayWork ? undefined : slot.ready());
}

/** A `retry` may bring back the turn as it was before a handoff. */
function withItsAgent({ done }: Run, turn: Turn): Turn | Observable<Turn> {
  const { handedTo = agentOf(turn) } = done;
  return handedTo === turn.agentId ? turn : takeOver(turn, handedTo);
}

/** Gives the turn once the transcript is whole, on disk and within the context, and the turn has its slot. */
function prepare(run: Run, turn: Turn): Turn | Observable<Turn> {
  run.transcript.closeCalls(run.scopeOf(turn).ctx);
  if (answered(run, turn)) return turn;
  run.proposals.checkRoom();
  run.proposals.final = undefined;
  // Steering comes last, so that a correction which comes during any of the other waits is still in time.
  return after(readiness(run), () =>
    after(compactIfNearLimit(run, turn), () =>
      after(run.placement.steering?.()?.pipe(andThen(() => readiness(run))), () => withItsAgent(run, turn)),
    ),
  );
}

export const callModel: Stage = unlessSettled((given, run) =>
  withPrompt(run, given, (turn) => prepare(run, turn)).pipe(
    // The request is made before the transcript is let go, and the wait for the answer comes after.
    andThen((turn) => (turn.settled ? turn : (answered(run, turn) ?? propose(run, turn)))),
  ),
);
