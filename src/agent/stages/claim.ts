import { map } from 'rxjs';
import type { AttributedDecision } from '../../../operators/types.js';
import { stopCode } from '../run/guard-failure.js';
import type { Run } from '../run/run.js';
import { inboundEvent } from '../turn/context.js';
import { settle, type Stage, type Turn } from '../turn/turn.js';
import { unlessAnswering } from './stage.js';

/** The turn as a Claiming point leaves it. A handler with `onError: 'block'` that failed has blocked it. */
export function afterClaim<Result>(
  run: Run,
  turn: Turn,
  { result, stoppedBy, failure }: AttributedDecision<unknown, Result>,
  how: (claim: Result) => Parameters<typeof settle>[1],
): Turn {
  if (!result) return turn;
  if (failure)
    return settle(turn, {
      status: 'blocked',
      code: stopCode(run, failure, 'blocked'),
      reason: `The claim of ${stoppedBy} failed`,
    });
  return settle(turn, { status: 'claimed', reason: `Claimed by ${stoppedBy}`, ...how(result) });
}

export const claim: Stage = unlessAnswering((turn, run, { points: { inbound_claim }, ctx }) => {
  if (inbound_claim.idle) return turn;
  return inbound_claim
    .decide(inboundEvent(turn.message, ctx, run.receivedAt), ctx)
    .pipe(map((decision) => afterClaim(run, turn, decision, ({ reply, data }) => ({ reply, data }))));
});
