import type { Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { within } from '../../async/wait.js';
import type { OutboundKind, Route } from '../../hooks/events.js';
import type { TurnContext } from '../../messages/context.js';
import type { ReplyPayload } from '../../messages/messages.js';
import { markFault } from '../turn/fault.js';
import type { End } from '../turn/lifetime.js';
import { withCode } from '../turn/outcome.js';
import type { Scope } from '../turn/scope.js';

/** A message on its way out. It has passed every outbound hook. */
export interface Delivery extends Route {
  readonly to: string;
  readonly content: string;
  readonly kind: OutboundKind;
  /** The same when a turn is resumed, so it serves as an idempotency key. */
  readonly messageId: string;
  readonly sessionKey: string;
  readonly runId: string;
  /** Set on a background subagent's result: the subagent's run. `runId` is its parent's. */
  readonly childRunId?: string;
  /** Its `text` is `content`. */
  readonly payload: ReplyPayload;
  /** Set on a reply that is not whole: the model ran out of output tokens, or its provider stopped it. */
  readonly stopReason?: 'length' | 'refusal';
  /** The inbound message's, unless `message_sending` replaced it. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

export type Deliver = (message: Delivery, ctx: TurnContext) => unknown;

export const ABORTED = 'The turn was aborted';

/** Cold: calls the user's `deliver`, and fires `message_sent` however that ends. Emits once. */
export function deliverWith(scope: Scope, deliver: Deliver | undefined, delivery: Delivery): Observable<unknown> {
  const { to, content, kind, messageId, sessionKey, runId } = delivery;
  const sent = { to, content, kind, messageId, sessionKey, runId };
  const bound = { who: 'deliver', timeoutMs: scope.services.limits.deliverMs, setting: 'limits.deliverMs' };
  const onEnd = (end: End<unknown>): void => {
    withCode('delivery_failed', end.error);
    if ((end.error as { passing?: unknown } | undefined)?.passing !== false)
      markFault(end.error, 'channel', delivery.channel);
    scope.fireEnd(scope.points.message_sent, () =>
      'value' in end
        ? { ...sent, success: true }
        : { ...sent, success: false, error: end.aborted ? ABORTED : messageOf(end.error) },
    );
  };
  return within(bound, (wait) => deliver?.(delivery, wait.contextFrom(scope.ctx))).pipe(scope.lifetime.paired(onEnd));
}
