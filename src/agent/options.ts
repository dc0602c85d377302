import type { MonoTypeOperatorFunction } from 'rxjs';
import * as z from 'zod';
import type { Answer } from '../../operators/types.js';
import { createHooks, type Hooks } from '../hooks/create-hooks.js';
import { registryOf } from '../hooks/registry.js';
import type { ApprovalDecision, ApprovalReply } from '../hooks/results.js';
import type { ToolContext, TurnContext } from '../messages/context.js';
import type { Model } from '../messages/model.js';
import { callback, checkOptions } from '../messages/options.js';
import type { Tools } from '../messages/tool.js';
import { memoryStore } from '../sessions/memory-store.js';
import type { Store } from '../sessions/store.js';
import type { Delivery } from '../guard/outbound/deliver.js';
import { servicesFor } from '../guard/turn/services.js';
import { clockIn, timezone } from './model/request/remarks.js';
import { profileOptions, profilesFrom, type AgentProfile } from './profiles.js';
import { fallbacksFrom } from './run/fallbacks.js';
import type { Setup } from './run/setup.js';
import type { Stages } from './stages/index.js';
import type { ApprovalRequest } from '../guard/turn/events.js';
import type { Limits } from '../messages/limits.js';
import type { Turn } from './turn/turn.js';

export interface AgentOptions<
  Arguments = Record<string, unknown>,
  Others = Record<string, Record<string, unknown>>,
  OtherTool = never,
> {
  readonly model: Model;
  /** What `createHooks()` gave. Agents may share one. Default: hooks with no handlers. */
  readonly hooks?: Pick<Hooks, 'trace$'>;
  readonly tools?: Tools<Arguments, OtherTool>;
  /** `before_prompt_build` may replace it or add to it. */
  readonly systemPrompt?: string;
  /** Passed to the model as `request.provider` and `request.model`. Default: the model's own, or `default`. */
  readonly provider?: string;
  readonly modelId?: string;
  /** Models, as `provider/id`, that take over in this order when one is down and has shown no text. */
  readonly fallbacks?: readonly string[];
  /** Reaches handlers as `ctx.agentId`. Default `main`. */
  readonly agentId?: string;
  /** Other agents, by id. A message may name one, and a turn may be handed to one. */
  readonly agents?: { readonly [Id in keyof Others]: AgentProfile<Others[Id], OtherTool> };
  /**
   * The agents that this one's model may spawn, or hand the conversation to with the tool `handoff({ agent })`. The
   * session then stays with that agent, across restarts, until it is reset.
   *
   * After a handoff the prompt is built again, so the prompt points and `before_agent_run` fire again, the latter also
   * for each message that steered the turn. The message's `toolsAllow` still applies. In a pipe of your own, your
   * operators between the first prompt stage and `s.loop` run again too, if those stages are directly before the loop.
   * Otherwise only ours do, with a warning.
   */
  readonly handoffs?: readonly string[];
  /** Default: memory. */
  readonly store?: Store;
  /**
   * Sends a message. It may give a promise or an observable. A failure to send the final one fails the turn, and any
   * other is only logged. Without it nothing is sent, and the reply is only in the outcome and the events.
   *
   * `messageId` stays the same when a turn is resumed, and when `retry` repeats a failed delivery of the same text.
   * Once a `reply_end` event has reported a message as not delivered, another attempt in that run gets a new id.
   */
  readonly deliver?: (message: Delivery, ctx: TurnContext) => unknown;
  /**
   * Asks a person. Without it, with no answer in time, or on an error, the call is denied. An `async` function that
   * only ever gives one decision needs `as const` on it to compile.
   */
  readonly approve?: (request: ApprovalRequest, ctx: ToolContext) => Answer<ApprovalDecision | ApprovalReply>;
  /**
   * Offers the model the tool `sessions_spawn`. A child runs the same pipe in the session
   * `agent:<agentId>:subagent:<id>`, as the caller's agent or one of its `handoffs`. It inherits the sender, the
   * metadata, the locals and the narrowed tools, and its task is never a command. The children of one step run
   * together. If one fails or is aborted, the tool's result is an error that gives its status.
   *
   * A background child's answer, or its status if it failed, is a `notice` to the sender, or to where
   * `subagent_delivery_target` says. If it is aborted, nothing is sent. With `resultToParent`, its result also passes
   * `before_tool_result` and is stored for the parent's next turn. As a gateway's job it has no `locals`, and
   * `subagent_progress` fires for each try.
   *
   * The points fire in this order: `subagent_spawning`, `subagent_progress` and `subagent_spawned`, and at the end
   * `subagent_progress`, `subagent_delivery_target` (background only) and `subagent_ended`.
   */
  readonly subagents?: boolean | { readonly resultToParent?: boolean };
  /**
   * Adds the events `tool_call`, `tool_update` and `tool_result`, which say what a person may see of a call. To mask
   * them, the write points' handlers are also called with each progress value, and with arguments that differ from the
   * model's. Neither is stored.
   */
  readonly toolEvents?: boolean;
  /** A session that was silent for this long is reset by its next message. Default: never. */
  readonly idleResetMs?: number;
  /**
   * An IANA name. Each user message then reaches the model behind a line such as `[Sunday 2026-03-29 10:00
   * Europe/Berlin, GMT+02:00]`. That is when it was stored, so the provider's prompt cache keeps working.
   */
  readonly timezone?: string;
  readonly limits?: Partial<Limits>;
  /**
   * Your own composition of the stages: a list of operators, piped in order. If you leave one out, the log names its
   * handlers: before the model is called for the stages up to the gate, and after the turn for the others.
   */
  readonly turn?: (stages: Stages) => readonly MonoTypeOperatorFunction<Turn>[];
  /** Makes the ids of runs, sessions and approvals. Default: `crypto.randomUUID`. */
  readonly newId?: () => string;
}

const text = z.string().optional();
const code = callback().optional();

/** Refuses at once what would otherwise be ignored, or fail in the middle of some later turn. */
const agentOptions = z.strictObject({
  ...profileOptions.omit({ description: true }).shape,
  model: z.custom(
    (given) => typeof given === 'function',
    'Give a function, such as fromLanguageModel(...) or scriptedModel(...) makes',
  ),
  hooks: z.object({}).optional(),
  fallbacks: z.array(z.string()).optional(),
  agentId: text,
  agents: z.record(z.string(), profileOptions).optional(),
  store: z
    .custom(
      (given) => typeof (Object(given) as Partial<Store>).open === 'function',
      'Give a Store, such as memoryStore() or jsonlStore(dir) makes',
    )
    .optional(),
  deliver: code,
  approve: code,
  subagents: z
    .preprocess(
      (given) => (typeof given === 'boolean' ? {} : given),
      z.strictObject({ resultToParent: z.boolean().optional() }),
    )
    .optional(),
  toolEvents: z.boolean().optional(),
  idleResetMs: z.custom((given) => typeof given === 'number' && given >= 0, 'Give a number of milliseconds').optional(),
  timezone: timezone.optional(),
  limits: z.object({}).optional(),
  turn: code,
  newId: code,
} satisfies Record<keyof AgentOptions, z.ZodType>);

export function setupFrom(options: AgentOptions): Setup {
  checkOptions('createAgent', agentOptions, options);
  const { model, deliver, approve, idleResetMs, store = memoryStore() } = options;
  const services = servicesFor(registryOf(options.hooks ?? createHooks()), options.limits, options.newId);
  const named = { provider: options.provider ?? 'default', model: options.modelId ?? 'default' };
  const described = model.describe?.(named) ?? named;
  const { agentId = 'main', provider = described.provider, modelId = described.model } = options;
  return {
    ...services,
    ...{ model, deliver, approve, idleResetMs, store, agentId },
    profiles: profilesFrom({ ...options, agentId, provider, modelId }),
    fallbacks: fallbacksFrom(options.fallbacks),
    clock: options.timezone === undefined ? undefined : clockIn(options.timezone),
    toolEvents: options.toolEvents === true,
    subagents: Boolean(options.subagents),
    resultToParent: (Object(options.subagents) as { resultToParent?: unknown }).resultToParent === true,
    windowOf({ provider, model: id }) {
      const { contextTokens } = services.limits;
      if (options.limits?.contextTokens !== undefined) return contextTokens;
      return Math.min(contextTokens, model.describe?.({ provider, model: id })?.contextTokens ?? Infinity);
    },
  };
}
