import {
  concatWith,
  defer,
  EMPTY,
  fromEvent,
  pipe,
  Subscription,
  takeUntil,
  throwError,
  type MonoTypeOperatorFunction,
} from 'rxjs';
import * as z from 'zod';
import type { Answer } from '../../../operators/types.js';
import { Scope } from '../../guard/turn/scope.js';
import { servicesFor, type Services } from '../../guard/turn/services.js';
import type { ApprovalRequest } from '../../guard/turn/events.js';
import { DEFAULT_LIMITS, type Limits } from '../../messages/limits.js';
import { registryOf } from '../../hooks/registry.js';
import type { ApprovalDecision } from '../../hooks/results.js';
import type { HookContext, ToolContext } from '../../messages/context.js';
import { callback, checked } from '../../messages/options.js';
import { pricedAs } from '../../models/prices.js';

const TOLD = [
  'sessionKey',
  'sessionId',
  'runId',
  'agentId',
  'trigger',
  'channel',
  'accountId',
  'conversationId',
  'messageId',
  'from',
  'senderId',
  'metadata',
  'locals',
] as const;

/** Whom the calls are for. The inherited fields go to the handlers, as their `ctx`. */
export interface GuardContext extends Pick<HookContext, (typeof TOLD)[number]> {
  /** Names the conversation. What is allowed or spent is kept under it, so different people need different keys. */
  readonly sessionKey: string;
  /** Answers the guards' approvals while the call waits. Without it or `canApprove`, such a call is denied. */
  readonly approve?: (request: ApprovalRequest, ctx: ToolContext) => Answer<ApprovalDecision>;
  /** Which of them go to the client instead, as the AI SDK's requests. Default: none, so that nobody approves their own refund. */
  readonly canApprove?: boolean | ((request: ApprovalRequest) => boolean);
  /** As for `fromLanguageModel`: whose prices apply, or `false` for nobody's. */
  readonly pricedAs?: string | false;
  /** The W3C trace that `traceTo` continues. */
  readonly traceparent?: string;
  /** The points, and the tools by name or pattern, whose guards are known not to run here. Any other is an error. */
  readonly unguarded?: readonly string[];
  /** The most that the model may write in one call, and attach to it. The defaults are the agent's. */
  readonly limits?: Partial<Pick<Limits, 'replyChars' | 'imageChars'>>;
}

const text = z.string().optional();
const chars = z.custom((given) => typeof given === 'number' && given >= 0, 'Give a number of characters').optional();

const schema = z.strictObject({
  sessionKey: z
    .string({ error: 'Give text that names this conversation, such as JSON.stringify([user.id, chatId])' })
    .min(1)
    .max(DEFAULT_LIMITS.keyChars),
  sessionId: text,
  runId: text,
  agentId: text,
  trigger: text,
  channel: text,
  accountId: text,
  conversationId: text,
  messageId: text,
  from: text,
  senderId: text,
  metadata: z.record(z.string(), z.unknown()).optional(),
  locals: z.custom((given) => typeof given === 'object' && given !== null, 'Give an object').optional(),
  approve: callback().optional(),
  canApprove: z.union([z.boolean(), callback()], 'Give true, false or a function').optional(),
  pricedAs: pricedAs.optional(),
  traceparent: text,
  unguarded: z.array(z.string()).optional(),
  limits: z.strictObject({ replyChars: chars, imageChars: chars }).optional(),
} satisfies Record<keyof GuardContext, z.ZodType>);

/** What the guarded models and tools on one set of hooks have in common, made when it is first asked for. */
export function shared<Key extends object, State>(make: (key: Key) => State): (key: Key) => State {
  const states = new WeakMap<Key, State>();
  return (key) => states.get(key) ?? (states.set(key, make(key)).get(key) as State);
}

/** Deadlines and what its tools give stay the app's own business. An answer is measured as it is read, by `ctx.limits`. */
const UNLIMITED = {
  toolMs: 0,
  modelSilenceMs: 0,
  toolResultChars: Infinity,
  imageChars: Infinity,
  replyChars: Infinity,
};

export const servicesOf = shared((hooks: object) => servicesFor(registryOf(hooks), UNLIMITED));

/** It gives no copy, since a request is known by its very `ctx` object. */
export function checkContext(owner: string, ctx: GuardContext | undefined): void {
  checked(`The ctx of ${owner} is wrong`, schema, ctx ?? {});
}

const guardsOf = shared<Services, WeakSet<object>>(() => new WeakSet());

/** Notes a guarded function, and refuses to guard one again, since every hook would then fire twice. */
export function guardOnce(services: Services, who: string, given: object, guarded: object): void {
  if (guardsOf(services).has(given)) throw new TypeError(`${who} is behind these hooks already`);
  guardsOf(services).add(guarded);
}

/** For what is kept per session, so that no session can reach another's by naming its ids. */
export const keyIn = (ctx: GuardContext, id: string): string => JSON.stringify([ctx.sessionKey, id]);

export function scopeFor(services: Services, ctx: GuardContext, runId = ctx.runId ?? services.newId()): Scope {
  const { sessionKey, agentId = 'main', sessionId = sessionKey, trigger = 'user', from, senderId = from } = ctx;
  return Scope.standalone(services, {
    ...Object.fromEntries(TOLD.map((field) => [field, ctx[field]])),
    ...{ agentId, sessionKey, sessionId, runId, trigger, senderId, lineage: [] },
    channelId: ctx.channel,
    conversationId: ctx.conversationId ?? from ?? sessionKey,
  });
}

export function abortWith({ lifetime }: Scope, signal: AbortSignal | undefined): Subscription {
  if (signal?.aborted) lifetime.abort();
  return signal ? fromEvent(signal, 'abort').subscribe(() => lifetime.abort()) : new Subscription();
}

/** The SDK knows an abort by its signal's reason. */
export function untilAborted<Value>({ lifetime }: Scope, signal?: AbortSignal): MonoTypeOperatorFunction<Value> {
  const reason = (): unknown => signal?.reason ?? new DOMException('The call was aborted', 'AbortError');
  return pipe(takeUntil(lifetime.aborted$), concatWith(defer(() => (lifetime.aborted ? throwError(reason) : EMPTY))));
}

const MOST_REMEMBERED = 1_000;

/** For what a later request may ask for, or never. The oldest makes room. */
export function remember<Value>(recent: Map<string, Value>, key: string, value: Value): void {
  recent.set(key, value);
  if (recent.size > MOST_REMEMBERED) recent.delete(recent.keys().next().value as string);
}
