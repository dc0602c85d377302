import { map, Subject, takeUntil } from 'rxjs';
import * as z from 'zod';
import { runDetached } from '../../async/detached.js';
import type { Plugin, PluginApi } from '../../hooks/plugin.js';
import type { HookContext } from '../../messages/context.js';
import { commandIn } from '../../messages/inbound.js';
import { callback, checkOptions } from '../../messages/options.js';
import { memoryCounters, type Counters } from '../../sessions/counters.js';
import { rehearsal } from '../../hooks/rehearsal.js';
import { tokensInRequest } from '../../sessions/request-tokens.js';
import { countersFor, countersSchema, outOfReplay, passing } from '../counts.js';
import { sweeper } from '../daily.js';
import type { Account } from './account.js';
import { Costs } from './costs.js';
import { DAILY_COUNTS, Ledger, payingSession, type Allowance, type Cost } from './ledger.js';
import { roomFor, type Claim } from './room.js';

export interface BudgetOptions extends Allowance {
  /**
   * What a million tokens are charged where a model reports no `usage.costUsd`. A warning names that model once.
   * Default 25, which is meant to be too much.
   */
  readonly fallbackUsdPerMillion?: number;
  /** What a sender is told. Default: `The token budget is used up.`, or with a dollar limit `The budget is used up.` */
  readonly message?: string;
  /**
   * Default: memory. Dollars are counted apart from tokens, in millionths, rounded up for each call. A session's counts
   * go when it is forgotten, and a day's once the next day is over. A sender's count is named by a SHA-256 digest of
   * the day and the id, and forgetting a session does not refill it.
   *
   * If a count cannot be read or written in 15 s, or is no number, the work under that limit is refused. A charge that
   * was not written is kept in memory, and written later. If the failed write did land, it counts twice.
   */
  readonly counters?: Counters;
  /**
   * Give `agent.abort`, as the `turnstream` command does, and a turn whose model goes on calling tools after it was
   * refused is aborted. Otherwise it is blocked.
   */
  readonly abort?: (sessionKey: string) => unknown;
}

const tokens = z.int().nonnegative().optional();
const dollars = z.number().nonnegative().optional();
const limits = {
  perSession: tokens,
  perSender: tokens,
  perDay: tokens,
  perSessionUsd: dollars,
  perSenderUsd: dollars,
  perDayUsd: dollars,
};
const LIMITS = Object.keys(limits) as (keyof Allowance)[];

const schema = z
  .strictObject({
    ...limits,
    fallbackUsdPerMillion: z.number().nonnegative().default(25),
    message: z.string().optional(),
    counters: countersSchema.optional(),
    abort: callback<(sessionKey: string) => unknown>().optional(),
  })
  .refine((given) => LIMITS.some((name) => given[name] !== undefined), `give at least one of ${LIMITS.join(', ')}`);

/** How far a turn has come. Past a limit, only one that is `under way`, `refused` or `answering` may call the model. */
type Phase = 'new' | 'under way' | 'refused' | 'answering' | 'stopped';

interface Turn {
  phase: Phase;
  /** Its accounts stay open until it ends, since they remember who has been let past the limit. */
  readonly close: () => void;
}

/** One budget on one set of hooks. */
interface Budget {
  readonly api: PluginApi;
  readonly ledger: Ledger;
  readonly costs: Costs;
  readonly message: string;
  /** By run id. */
  readonly turns: Map<string | undefined, Turn>;
  /** By session: the run of a `/compact`, which tells it from the app's own `agent.compact()`. */
  readonly compacting: Map<string | undefined, string | undefined>;
}

/** Not every host has sessions, commands or a gateway. */
const IF_IT_FIRES = { ifUnfired: 'ignore' } as const;

/** After every other handler, so that nothing can delay or veto a call between its admission and its start. */
const LAST = { final: true, priority: -Number.MAX_VALUE, timeoutMs: 0 };

/** By a request's messages. Of several budgets only one can be last, so each waits for those before it too. */
const claimsOn = new WeakMap<object, Claim[]>();

function followTurns({ api, ledger, turns, message }: Budget): void {
  api.on('before_agent_run', async ({ answered }, ctx) => {
    // Its reply is paid for, and may be what has used the budget up.
    if (answered) return undefined;
    const reason = await ledger.exhausted(ctx);
    return reason ? { outcome: 'block', reason, message } : undefined;
  });
  api.on('llm_input', ({ runId }, ctx) => {
    if (!turns.has(runId)) turns.set(runId, { phase: 'new', close: ledger.open(ctx).close });
  });
  api.on('agent_end', ({ runId }) => {
    turns.get(runId)?.close();
    turns.delete(runId);
  });
}

/** `/compact` calls the model, and `before_agent_run` is not asked first. */
function guardCompaction({ api, ledger, compacting, message }: Budget): void {
  api.on(
    'before_dispatch',
    ({ content, commandAuthorized, sessionKey = '' }, ctx) => {
      compacting.delete(sessionKey);
      if (commandIn({ content, commandAuthorized, sessionKey })?.name !== 'compact') return undefined;
      return ledger.exhausted(ctx).then((reason) => {
        if (reason) return { handled: true, text: message };
        return void compacting.set(sessionKey, ctx.runId);
      });
    },
    // A plugin that answers the command itself spends nothing.
    { priority: -1_000, onError: 'block', ...IF_IT_FIRES },
  );
  api.on('after_compaction', (_event, { sessionKey }) => compacting.delete(sessionKey), IF_IT_FIRES);
}

function isExempt({ turns, compacting }: Budget, ctx: HookContext, isSummary: boolean, account: Account): boolean {
  const { phase } = turns.get(ctx.runId) ?? {};
  if (!phase) return isSummary && compacting.get(ctx.sessionKey) !== ctx.runId;
  return phase !== 'new' && phase !== 'stopped' && account.letsClose(payingSession(ctx));
}

/** A call waits before it starts, and has a reservation from its start to its end, which the core always tells of. */
function guardModelCalls(own: Budget): void {
  const { api, ledger, costs, turns, message } = own;
  const running = new Map<string, (cost: Cost) => Promise<void>>();
  /** For a call whose end is not heard under its reservation. Whoever hears of it charges it. */
  const release = (callId: string): void =>
    runDetached('budget: writing the counts', api.logger, () => running.get(callId)?.({ tokens: 0, usd: 0 }));
  const unloaded$ = new Subject<never>();
  api.onUnload(() => {
    unloaded$.error(passing(new Error('The budget was unloaded while the call waited for it')));
    for (const callId of running.keys()) release(callId);
    for (const { close } of turns.values()) close();
    return ledger.catchUp();
  });

  api.on(
    'before_model_call',
    (request, ctx) => {
      if (ctx.rereading) return undefined;
      const size = tokensInRequest(request);
      const claim: Claim = {
        ledger,
        message,
        likely: () => costs.likely(request, size),
        isExempt: (account) => isExempt(own, ctx, request.purpose === 'compaction', account),
      };
      const claims = [...(claimsOn.get(request.messages) ?? []), claim];
      claimsOn.set(request.messages, claims);
      return roomFor(claims, ctx).pipe(
        takeUntil(unloaded$),
        map((refusal) => refusal && { block: true, blockReason: refusal.reason, message: refusal.message }),
      );
    },
    LAST,
  );
  api.on('model_call_started', (call, ctx) => {
    // A host may give two turns one run id.
    release(call.callId);
    running.set(call.callId, ledger.reserve(ctx, costs.likely(call, call.estimate?.input ?? 0)));
  });
  api.on('model_call_ended', (call, ctx) => {
    const cost = costs.charged(call);
    // One that started before the plugin was loaded has no reservation.
    const charge = running.get(call.callId) ?? ledger.reserve(ctx, cost);
    running.delete(call.callId);
    const turn = turns.get(call.runId);
    if (turn?.phase === 'new' && call.outcome === 'completed') turn.phase = 'under way';
    if (turn?.phase === 'refused') turn.phase = 'answering';
    return charge(cost);
  });
}

function guardTools({ api, ledger, turns }: Budget, abort: BudgetOptions['abort']): void {
  api.on('before_tool_call', async (_event, ctx) => {
    const reason = await ledger.exhausted(ctx);
    const turn = turns.get(ctx.runId);
    // It may be a call that was approved, or that a crash left, ahead of the turn's first model call.
    if (turn?.phase === 'new') turn.phase = 'under way';
    if (!reason) return undefined;
    if (turn?.phase === 'under way') turn.phase = 'refused';
    if (turn?.phase === 'answering') {
      turn.phase = 'stopped';
      if (!rehearsal()) runDetached('budget: abort', api.logger, () => abort?.(ctx.sessionKey ?? ''));
    }
    return { block: true, blockReason: `${reason} Call no more tools, and answer with what you have.` };
  });
}

/**
 * Limits what is spent, in tokens or dollars. Once any limit is reached:
 * - New turns are `blocked`. So are resumed ones, unless their reply is stored already.
 * - `/compact` is answered with `message`, and ends as `claimed`. Other commands work, and so does `agent.compact()`.
 * - A running turn is refused its tool calls, and its model may give a closing answer. Only three sessions get one past
 *   a limit, and the running turns of others are `blocked`.
 *
 * A model call reserves its request and 1,000 tokens of answer, or more if that model's recent answers were longer. One
 * that does not fit beside the running calls waits for them, until it is aborted. A lone call runs while any budget is
 * left. So a limit holds to within a few calls, unless many answers at once are much longer than the guess.
 *
 * A call that reports no usage, or is cut off, aborted or timed out, is charged an estimate of its request and of what
 * it wrote: four ASCII characters, or any one other, are a token. A cut-off call's price is that of its model's latest
 * call, or else the fallback. A call that fails before its first chunk costs nothing.
 *
 * @example
 * hooks.use(budget({ perSender: 200_000, perDayUsd: 50 }));
 */
export function budget(options: BudgetOptions): Plugin {
  const checked = checkOptions('budget', schema, options);
  const inDollars = (checked.perSessionUsd ?? checked.perSenderUsd ?? checked.perDayUsd) !== undefined;
  const { message = inDollars ? 'The budget is used up.' : 'The token budget is used up.' } = checked;
  const given = outOfReplay(checked.counters ?? memoryCounters());
  const enforced = new Ledger(checked, given);

  return {
    id: 'budget',
    register(api) {
      const counters = countersFor(api, given);
      const ledger = api.shadow ? new Ledger(checked, counters) : enforced;
      const warn = (warning: string): void => api.logger.warn(`budget: ${warning}`);
      const costs = new Costs(checked.fallbackUsdPerMillion, inDollars ? warn : undefined);
      const own: Budget = { api, ledger, costs, message, turns: new Map(), compacting: new Map() };
      followTurns(own);
      guardCompaction(own);
      guardModelCalls(own);
      guardTools(own, api.shadow ? undefined : checked.abort);

      api.on('model_call_ended', sweeper(counters, DAILY_COUNTS, api.logger));
      api.on('gateway_stop', () => ledger.catchUp(), IF_IT_FIRES);
      api.on(
        'session_end',
        ({ reason, sessionKey }) => {
          own.compacting.delete(sessionKey);
          return reason === 'deleted' ? ledger.forget(sessionKey) : undefined;
        },
        IF_IT_FIRES,
      );
    },
  };
}
