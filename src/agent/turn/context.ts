import type { InboundEvent, Route } from '../../hooks/events.js';
import type { TurnContext } from '../../messages/context.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Turn } from './turn.js';

export type Destination = Route & { readonly to: string };

export function destinationOf({ sessionKey, from, to, channel, accountId, threadId }: InboundMessage): Destination {
  return { to: to ?? from ?? sessionKey, channel, accountId, threadId };
}

/** What handlers and tools are told of a turn. All but `fixed` follows the turn as it is now. */
export function contextFrom(
  { runId, message, provider, model }: Pick<Turn, 'runId' | 'message' | 'provider' | 'model'>,
  fixed: Pick<TurnContext, 'signal' | 'agentId' | 'sessionId' | 'lineage'>,
): TurnContext {
  const { sessionKey, trigger = 'user', channel, accountId, messageId, from, senderId = from, metadata } = message;
  return {
    signal: fixed.signal,
    agentId: fixed.agentId,
    sessionKey,
    sessionId: fixed.sessionId,
    runId,
    trigger,
    channel,
    channelId: channel,
    accountId,
    conversationId: destinationOf(message).to,
    messageId,
    from,
    senderId,
    metadata,
    locals: message.locals,
    modelProviderId: provider,
    modelId: model,
    lineage: fixed.lineage,
  };
}

/** What the three inbound points are told. Each gets an object of its own. */
export function inboundEvent(message: InboundMessage, ctx: TurnContext, timestamp: number): InboundEvent {
  const { content, isGroup = false, threadId, commandAuthorized } = message;
  const { from, channel, senderId, accountId, conversationId, messageId, sessionKey, runId, metadata } = ctx;
  const sender = { from, channel, isGroup, senderId, accountId, conversationId, threadId };
  return { content, ...sender, messageId, sessionKey, runId, timestamp, metadata, commandAuthorized };
}
