import { map } from 'rxjs';
import type { InboundEvent } from '../../hooks/events.js';
import { inboundEvent } from '../turn/context.js';
import { commandIn } from '../../messages/inbound.js';
import type { Stage } from '../turn/turn.js';
import { afterClaim } from './claim.js';
import { always } from './stage.js';

export const receive: Stage = always((turn, run, scope) => {
  if (run.placement.job?.answer) return turn;
  const { message_received, before_dispatch } = scope.points;
  const event = (): InboundEvent => inboundEvent(turn.message, scope.ctx, run.receivedAt);
  if (!run.done.received && !message_received.idle) {
    run.done.received = true;
    scope.with({ command: commandIn(turn.message)?.name }).fire(message_received, event);
  }
  if (turn.settled || before_dispatch.idle) return turn;
  return before_dispatch
    .decide(event(), scope.ctx)
    .pipe(map((decision) => afterClaim(run, turn, decision, ({ text }) => ({ reply: text }))));
});
