import { alike } from '../../hooks/trace.js';
import type { Schema } from '../../messages/schema.js';
import { destinationOf } from '../turn/context.js';
import { commandIn, type InboundMessage } from '../../messages/inbound.js';

/** What decides whether one message may act on another's turn. */
export interface Sent {
  readonly message: InboundMessage;
  readonly output: Schema | undefined;
}

/** A sender's id means something only within its channel and account. */
const senderOf = ({ from, senderId = from, channel, accountId }: InboundMessage): unknown[] => [
  senderId,
  channel,
  accountId,
];

export const sameSender = (a: InboundMessage, b: InboundMessage): boolean => alike(senderOf(a), senderOf(b));

/** A message that joins a turn gets that turn's tools, agent and reply, so it must have asked for just those. */
export function maySteer({ message, output }: Sent, running: Sent, agentNow: string | undefined): boolean {
  const host = running.message;
  return (
    sameSender(message, host) &&
    (message.trigger ?? 'user') === (host.trigger ?? 'user') &&
    !commandIn(message) &&
    alike(destinationOf(message), destinationOf(host)) &&
    (message.agentId === undefined ? host.agentId === undefined : message.agentId === (agentNow ?? host.agentId)) &&
    alike(message.toolsAllow, host.toolsAllow) &&
    output === running.output
  );
}
