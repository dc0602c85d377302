// OpenClaw's `type:action` events, each as a view of a catalog point.
import type { HookContext } from '../../messages/context.js';
import type { BeforeResetEvent, ResetReason } from '../../hooks/events.js';
import { textOf, type AgentMessage } from '../../messages/messages.js';
import { nearest } from '../../errors/spelling.js';
import type { EventOf, HookName } from '../../hooks/types.js';

export interface Counterpart {
  readonly point: HookName;
  /** The event's `context`, or undefined where this firing of the point is not that event. */
  readonly contextOf: (event: never, ctx: HookContext) => object | undefined;
}

const at = <Name extends HookName>(
  point: Name,
  contextOf: (event: EventOf<Name>, ctx: HookContext) => object | undefined,
): Counterpart => ({ point, contextOf });

/** Handlers written for these events expect each content to be a string. */
const plain = (messages: readonly AgentMessage[] = []): object[] =>
  messages.map((message) => ({ role: message.role, content: textOf(message), timestamp: message.timestamp }));

const sender = ({ channel, trigger, senderId }: HookContext): object => ({
  commandSource: channel ?? trigger,
  senderId,
});

const resetFor = (wanted: ResetReason): Counterpart =>
  at('before_reset', ({ reason = 'reset', sessionFile, messages }: BeforeResetEvent, ctx) => {
    if (reason !== wanted) return undefined;
    const sessionEntry = { sessionId: ctx.sessionId, sessionFile };
    return { ...sender(ctx), reason, sessionEntry, previousSessionEntry: sessionEntry, messages: plain(messages) };
  });

const COUNTERPARTS: Readonly<Record<string, Counterpart>> = {
  'command:new': resetFor('new'),
  'command:reset': resetFor('reset'),
  'command:stop': at('message_received', (_, ctx) => (ctx.command === 'stop' ? sender(ctx) : undefined)),
  'session:auto-reset': resetFor('idle'),
  'session:compact:before': at('before_compaction', (event) => ({ ...event, messages: plain(event.messages) })),
  'session:compact:after': at('after_compaction', (event) => ({ ...event, tokensAfter: event.tokenCount })),
  'agent:bootstrap': at('before_prompt_build', () => ({ bootstrapFiles: [] })),
  'gateway:startup': at('gateway_start', (event) => ({ ...event })),
  'gateway:shutdown': at('gateway_stop', ({ reason }) => ({ reason, restartExpectedMs: null })),
  'message:received': at('message_received', (event, ctx) => ({ ...event, channelId: event.channel ?? ctx.channel })),
  'message:sent': at('message_sent', (event, { channel, accountId, conversationId }) => ({
    ...event,
    channelId: channel,
    accountId,
    conversationId,
  })),
};

export const WITHOUT_COUNTERPART = [
  'session:patch',
  'gateway:pre-restart',
  'message:transcribed',
  'message:preprocessed',
];

export const typeOf = (key: string): string => key.split(':', 1)[0] as string;

/** Every key that fires: the `type:action` ones, and the bare types, which stand for all of their actions. */
export const INTERNAL_EVENT_KEYS: readonly string[] = [
  ...Object.keys(COUNTERPARTS),
  ...new Set(Object.keys(COUNTERPARTS).map(typeOf)),
];

/** The events that a key stands for. Throws on one that could never fire. */
export function counterpartsOf(key: string): [key: string, Counterpart][] {
  const found = Object.entries(COUNTERPARTS).filter(([known]) => known === key || typeOf(known) === key);
  if (found.length > 0) return found;
  const problem = WITHOUT_COUNTERPART.includes(key) ? 'has no counterpart in turnstream' : 'does not exist';
  const suggestion = nearest(key, INTERNAL_EVENT_KEYS);
  throw new TypeError(
    `The event ${JSON.stringify(key)} ${problem}, and would never fire. The nearest is "${suggestion}"`,
  );
}
