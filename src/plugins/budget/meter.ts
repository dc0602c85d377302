import type { ModelCallEndedEvent } from '../../hooks/events.js';
import type { PluginApi } from '../../hooks/plugin.js';
import type { HookContext } from '../../messages/context.js';
import type { AgentMessage } from '../../messages/messages.js';
import { tokensIn, tokensInText } from '../../sessions/tokens.js';

const IF_IT_COMPACTS = { ifUnfired: 'ignore' } as const;

/** Tokens that a model has used. */
export interface Use {
  /** As `provider/model`. */
  readonly model: string;
  readonly tokens: number;
  readonly costUsd?: number;
  /** The call did not get as far as its usage, so the lack of a cost says nothing about the model. */
  readonly cut?: boolean;
}

interface Running {
  /** About how many tokens the turn's next request has. */
  context: number;
  /** Set once a call has completed without usage. */
  unreported?: Omit<Use, 'tokens'>;
}

const sum = (messages: readonly AgentMessage[]): number => messages.reduce((all, one) => all + tokensIn(one), 0);

/** What the latest turn's calls cost, of those whose model reported no usage: each read all that came before it. */
function unreportedIn(messages: readonly AgentMessage[]): number {
  const prompt = messages.findLastIndex(({ role }) => role === 'user');
  let context = 0;
  return messages.reduce((cost, message, at) => {
    context += tokensIn(message);
    return at > prompt && message.role === 'assistant' && message.usage.totalTokens === 0 ? cost + context : cost;
  }, 0);
}

/** A provider bills a request that it has taken. One that failed before any answer was refused, or never arrived. */
const wasTaken = ({ outcome, failureKind, timeToFirstByteMs }: ModelCallEndedEvent): boolean =>
  outcome === 'completed' || failureKind !== undefined || timeToFirstByteMs !== undefined;

/** Tells `spend` what each model call used: as the model reported it, or else as an estimate. */
export function meter(api: PluginApi, spend: (use: Use, ctx: HookContext) => unknown): void {
  const running = new Map<string | undefined, Running>();
  /** By session: the tokens that a compaction has yet to send. It can run outside a model's turn. */
  const compacting = new Map<string | undefined, { readonly runId?: string; left: number }>();
  /** By call id: the size of its request. Taken at the start, since an abort may end the turn before its call. */
  const requests = new Map<string, number>();

  api.on('llm_input', ({ runId, systemPrompt = '', prompt, historyMessages, tools = [] }) => {
    const text = systemPrompt + prompt + (tools.length > 0 ? JSON.stringify(tools) : '');
    running.set(runId, { context: tokensInText(text) + sum(historyMessages) });
  });
  api.on('after_tool_call', ({ result }, { runId }) => {
    const turn = running.get(runId);
    if (turn && result) turn.context += tokensIn({ role: 'user', content: result.content, timestamp: 0 });
  });
  api.on(
    'before_compaction',
    ({ messages = [], compactingCount }, { sessionKey, runId }) => {
      compacting.set(sessionKey, { runId, left: sum(messages.slice(0, compactingCount)) });
    },
    IF_IT_COMPACTS,
  );
  api.on(
    'after_compaction',
    ({ tokenCount }, { sessionKey, runId }) => {
      compacting.delete(sessionKey);
      const turn = running.get(runId);
      if (turn) turn.context = tokenCount ?? turn.context;
    },
    IF_IT_COMPACTS,
  );
  api.on('model_call_started', ({ callId, runId }) => void requests.set(callId, running.get(runId)?.context ?? 0));

  api.on('model_call_ended', (call, ctx) => {
    const { callId, runId, usage, outcome } = call;
    const { total = 0, costUsd } = usage ?? {};
    const use = { model: `${call.provider}/${call.model}`, costUsd, cut: outcome === 'error' && total === 0 };
    const turn = running.get(runId);
    const compaction = compacting.get(ctx.sessionKey);
    let estimate = requests.get(callId) ?? 0;
    requests.delete(callId);

    if (compaction && compaction.runId === runId) {
      estimate = compaction.left;
      compaction.left -= total || estimate;
      if (compaction.left <= 0 || outcome === 'error') compacting.delete(ctx.sessionKey);
    } else if (turn && total > 0) {
      turn.context = total;
    } else if (turn && outcome === 'completed') {
      // Its answer is known only once it is stored, so its tokens wait for the end of the turn.
      turn.unreported = { ...use, costUsd: costUsd === undefined ? undefined : 0 };
      estimate = 0;
    }
    return spend({ ...use, tokens: total || (wasTaken(call) ? estimate : 0) }, ctx);
  });

  api.on('agent_end', ({ messages, runId }, ctx) => {
    const { unreported } = running.get(runId) ?? {};
    running.delete(runId);
    return unreported && spend({ ...unreported, tokens: unreportedIn(messages) }, ctx);
  });
}

/** Gives the function from a use to its dollars. No tokens are free for lack of a price, or a limit would not hold. */
export function pricing(fallbackUsdPerMillion: number, warn: (warning: string) => void): (use: Use) => number {
  /** By model: what a token cost in its latest call. */
  const rates = new Map<string, number>();
  const unpriced = new Set<string>();

  return ({ model, tokens, costUsd, cut }) => {
    if (costUsd !== undefined) {
      if (tokens > 0 && !cut) rates.set(model, costUsd / tokens);
      return costUsd;
    }
    const rate = rates.get(model);
    if (cut && rate !== undefined) return tokens * rate;
    if (!cut && tokens > 0 && !unpriced.has(model)) {
      unpriced.add(model);
      warn(
        `the price of ${model} is not known, so it is charged $${fallbackUsdPerMillion} per million tokens. ` +
          'Have the model report usage.costUsd, or set fallbackUsdPerMillion',
      );
    }
    return (tokens * fallbackUsdPerMillion) / 1e6;
  };
}
