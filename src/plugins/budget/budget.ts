import * as z from 'zod';
import { messageOf } from '../../errors/errors.js';
import { commandIn } from '../../messages/inbound.js';
import { runDetached } from '../../async/detached.js';
import type { Plugin, PluginApi } from '../../hooks/plugin.js';
import { memoryCounters, type Counters } from '../../sessions/counters.js';
import { callback, checkOptions } from '../../messages/options.js';
import { Ledger, type Allowance } from './ledger.js';
import { meter } from './meter.js';
import { pricing } from './meter.js';

export interface BudgetOptions extends Allowance {
  /** What a million tokens are charged where a model reports no cost. Default 25, which is meant to be too much. */
  readonly fallbackUsdPerMillion?: number;
  /** What a sender is told. */
  readonly message?: string;
  /** Default: memory. */
  readonly counters?: Counters;
  /** Give `agent.abort`, and a model that goes on calling tools after it was refused is stopped. */
  readonly abort?: (sessionKey: string) => unknown;
}

function isCounters(given: unknown): boolean {
  const { get, add } = Object(given) as Partial<Counters>;
  return typeof get === 'function' && typeof add === 'function';
}

const schema = z
  .strictObject({
    perSession: z.int().nonnegative().optional(),
    perDay: z.int().nonnegative().optional(),
    perSessionUsd: z.number().nonnegative().optional(),
    perDayUsd: z.number().nonnegative().optional(),
    fallbackUsdPerMillion: z.number().nonnegative().default(25),
    message: z.string().optional(),
    counters: z.custom<Counters>(isCounters, 'Give an object with the functions get and add').optional(),
    abort: callback<(sessionKey: string) => unknown>().optional(),
  })
  .refine(
    ({ perSession, perDay, perSessionUsd, perDayUsd }) =>
      (perSession ?? perDay ?? perSessionUsd ?? perDayUsd) !== undefined,
    'give perSession, perDay or both, or in dollars perSessionUsd or perDayUsd',
  );

/** `/compact` calls the model, and `before_agent_run` is not asked first. */
function refuseCompaction(api: PluginApi, ledger: Ledger, message: string): void {
  api.on(
    'before_dispatch',
    ({ content, commandAuthorized, sessionKey = '' }, ctx) => {
      if (commandIn({ content, commandAuthorized, sessionKey })?.name !== 'compact') return undefined;
      return ledger.exhausted(ctx).then((reason) => (reason ? { handled: true, text: message } : undefined));
    },
    // A plugin that answers the command itself spends nothing.
    { priority: -1_000, onError: 'block', ifUnfired: 'ignore' },
  );
}

function refuseTools(api: PluginApi, ledger: Ledger, abort: BudgetOptions['abort']): void {
  /** By run id: how many model calls have ended since its tools were first refused. */
  const refused = new Map<string | undefined, number>();
  api.on('before_tool_call', async (_event, ctx) => {
    const reason = await ledger.exhausted(ctx);
    if (!reason) return undefined;
    if (refused.get(ctx.runId)) runDetached('budget: abort', api.logger, () => abort?.(ctx.sessionKey ?? ''));
    else if (!ctx.signal.aborted) refused.set(ctx.runId, 0);
    return { block: true, blockReason: `${reason} Call no more tools, and answer with what you have.` };
  });
  api.on('model_call_ended', ({ runId }) => {
    const calls = refused.get(runId);
    if (calls !== undefined) refused.set(runId, calls + 1);
  });
  api.on('agent_end', ({ runId }) => refused.delete(runId));
}

/**
 * Once a limit in tokens or dollars is reached, refuses new turns, `/compact`, and the tool calls of running turns.
 *
 * @example
 * hooks.use(budget({ perSession: 200_000, perDayUsd: 50 }));
 */
export function budget(options: BudgetOptions): Plugin {
  const checked = checkOptions('budget', schema, options);
  const inDollars = (checked.perSessionUsd ?? checked.perDayUsd) !== undefined;
  const { message = inDollars ? 'The budget is used up.' : 'The token budget is used up.' } = checked;
  const ledger = new Ledger(checked, checked.counters ?? memoryCounters());

  return {
    id: 'budget',
    register(api) {
      const price = pricing(checked.fallbackUsdPerMillion, (warning) => api.logger.warn(`budget: ${warning}`));
      meter(api, (use, ctx) => ledger.charge(ctx, { tokens: use.tokens, usd: inDollars ? price(use) : 0 }));

      api.on('before_agent_run', async ({ answered }, ctx) => {
        // Its reply is paid for, and may be what has used the budget up.
        if (answered) return undefined;
        const reason = await ledger.exhausted(ctx).catch((cause: unknown) => {
          // With `passing`, a gateway's job waits for the counts.
          throw Object.assign(new Error(messageOf(cause), { cause }), { passing: true });
        });
        return reason ? { outcome: 'block', reason, message } : undefined;
      });
      refuseCompaction(api, ledger, message);
      refuseTools(api, ledger, checked.abort);
    },
  };
}
