import { map } from 'rxjs';
import * as z from 'zod';
import { within } from '../async/wait.js';
import {
  openTurn,
  OUTBOUND_POINTS,
  turnOptions,
  type ApprovalRequest,
  type GuardedTurn,
  type ToolCall,
  type TurnOptions,
} from '../guard/index.js';
import type { Hooks } from '../hooks/create-hooks.js';
import type { HookName } from '../hooks/types.js';
import { callback, checked } from '../messages/options.js';
import { without, type Fields } from '../messages/json.js';
import { pricedAs, sellerNamed } from '../models/prices.js';
import { shared } from '../async/shared.js';

/**
 * Whom the calls are for. Most fields are those of `openTurn`.
 *
 * Only a script with one user may leave out `sessionKey`. It then names no sender or `locals`, and an `allow-always`
 * counts for one call. To tell users apart, make a `ToolLoopAgent` in the request, with that request's `ctx`.
 *
 * A prompt that comes under this very object while one of its tools runs is taken for a subagent's, and is not trusted.
 */
export interface GuardContext extends Partial<
  Omit<TurnOptions, 'signal' | 'host' | 'limits' | 'modelProviderId' | 'modelId'>
> {
  /**
   * Which approvals go to the client, as the host's own requests. Default: none, so that nobody approves their own refund.
   * The client is asked only if it may answer all of a call's approvals, and this is checked again when it does.
   *
   * A function has to answer at once. An approval that does not offer `allow-once` is never put to the client. A tool's
   * own `needsApproval` goes to the client whatever this says.
   */
  readonly canApprove?: boolean | ((request: ApprovalRequest) => boolean);
  /** As for `fromLanguageModel`: whose prices apply, or `false` for nobody's. */
  readonly pricedAs?: string | false;
  /** The most that the model may write in one call, and attach to it. The defaults are the agent's. */
  readonly limits?: Pick<NonNullable<TurnOptions['limits']>, 'replyChars' | 'imageChars'>;
}

/** What an adapter was given. */
export interface Guards {
  readonly hooks: Hooks;
  readonly ctx: GuardContext;
  /** Its name, and any options of a turn that it sets otherwise. */
  readonly host: Partial<TurnOptions>;
}

/** Every host gives a call an id. */
export type HostCall = ToolCall & { readonly toolCallId: string };

/** For a turn whose prompt a model wrote. */
export const SUBAGENT = { trigger: 'subagent', trusted: false };

/** For a script with one user. */
export const ONE_USER: GuardContext = {};

const schema = turnOptions
  .omit({ signal: true, host: true, modelProviderId: true, modelId: true })
  .partial()
  .extend({
    canApprove: z.union([z.boolean(), callback()], 'Give true, false or a function').optional(),
    pricedAs: pricedAs.optional(),
    limits: turnOptions.shape.limits.unwrap().pick({ replyChars: true, imageChars: true }).optional(),
  })
  .refine((ctx) => ctx.sessionKey ?? !(ctx.senderId ?? ctx.from ?? ctx.conversationId ?? ctx.accountId ?? ctx.locals), {
    path: ['sessionKey'],
    error: 'It is missing, so all senders would share one session. Give text such as JSON.stringify([user.id, chatId])',
  });

export const sessionOf = ({ sessionKey = 'main' }: GuardContext): string => sessionKey;

/** Deadlines, and what its tools give, stay the app's own business. */
export const UNLIMITED = { toolMs: 0, toolResultChars: Infinity, imageChars: Infinity };

export function open({ hooks, ctx, host }: Guards, more?: Partial<TurnOptions>): GuardedTurn {
  const given = without(ctx as Fields, 'canApprove', 'pricedAs');
  const limits = { ...UNLIMITED, replyChars: ctx.limits?.replyChars };
  return openTurn(hooks, { ...given, sessionKey: sessionOf(ctx), limits, ...host, ...more });
}

/** Whether the host must be kept from what the provider wrote, or from what a tool did on `more`. */
export const withholds = (guard: GuardedTurn, ...more: HookName[]): boolean =>
  guard.masks || guard.hasHandlers(...OUTBOUND_POINTS, ...more);

export const sellerOf = ({ pricedAs }: GuardContext, provider: string): string | undefined =>
  pricedAs === false ? undefined : (pricedAs ?? sellerNamed(provider));

/** Checks a `ctx`, and gives a turn that is never begun, for reporting what is passed by. */
export function checkGuards(owner: string, guards: Guards): GuardedTurn {
  checked(`The ctx of ${owner} is wrong`, schema, guards.ctx);
  return open(guards);
}

/** A session with no name may be everybody's, so nothing is allowed in it for always. */
export function approverOf({ approve, sessionKey }: GuardContext): GuardContext['approve'] {
  if (!approve || sessionKey !== undefined) return approve;
  return (request, ctx) =>
    within({ who: 'approve', timeoutMs: 0 }, () => approve(request, ctx)).pipe(
      map((answer) => {
        const reply = typeof answer === 'object' ? answer : { decision: answer };
        return reply.decision === 'allow-always' ? { ...reply, decision: 'allow-once' } : answer;
      }),
    );
}

const guardsOf = shared<object, WeakSet<object>>(() => new WeakSet());

export const isBehind = (hooks: object, given: unknown): boolean => guardsOf(hooks).has(given as object);

/** Notes a guarded function, and refuses to guard one again, since every hook would then fire twice. */
export function guardOnce(hooks: object, who: string, given: object, guarded: object): void {
  if (isBehind(hooks, given)) throw new TypeError(`${who} is behind these hooks already`);
  guardsOf(hooks).add(guarded);
}

export const RUNS_ELSEWHERE = 'is run by the provider or the client';
