import type { Agent, AgentOutputType } from '@openai/agents-core';
import { turnOptions, type ApprovalRequest, type GuardedTurn, type TurnOptions } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { fitsAny } from '../../hooks/names.js';
import type { HookName } from '../../hooks/types.js';
import { checked } from '../../messages/options.js';
import { pricedAs } from '../../models/prices.js';
import type { Guards } from '../context.js';

/** Whom the runs are for. Most fields are those of `openTurn`. Without `approve`, a guard's question interrupts the run. */
export interface AgentGuardContext extends Omit<TurnOptions, 'signal' | 'host' | 'limits'> {
  /** Whose prices apply, or `false` for nobody's. Default: `openai`. */
  readonly pricedAs?: string | false;
  readonly limits?: Pick<NonNullable<TurnOptions['limits']>, 'replyChars'>;
}

const schema = turnOptions.omit({ signal: true, host: true }).extend({
  pricedAs: pricedAs.optional(),
  limits: turnOptions.shape.limits.unwrap().pick({ replyChars: true }).optional(),
});

/** What an agent shares with those that it hands off to. */
export interface AgentGuards extends Guards {
  readonly ctx: AgentGuardContext;
  /** What the SDK tells the model of a handoff to each. */
  readonly transfers: Set<string>;
  /** By call id: what the guards ask of each call that has interrupted a run. */
  readonly requests: Map<string, readonly ApprovalRequest[]>;
}

export type AnyAgent = Agent<unknown, AgentOutputType>;

/** By a guarded copy: what it was made from. */
export const origins = new WeakMap<object, { readonly guards: AgentGuards; readonly agent: AnyAgent }>();

export function guardsFor(hooks: Hooks, ctx: AgentGuardContext): AgentGuards {
  checked('The ctx of guardAgent is wrong', schema, { ...ctx });
  return { hooks, ctx, host: { host: 'an OpenAI Agents run' }, transfers: new Set(), requests: new Map() };
}

/** Such a tool may stand for others of any name, as a hosted MCP server does, so every guard on `points` counts. */
export function reportTool(
  { ctx }: Guards,
  turn: GuardedTurn,
  toolName: string,
  why: string,
  points: readonly HookName[] = [],
): void {
  if (fitsAny(toolName, ctx.unguarded ?? [])) return;
  const what = `The tool ${toolName} ${why}`;
  turn.reportGap(what, { toolName });
  turn.reportGap(what, { points: ['before_tool_call', 'before_tool_result', 'before_model_call', ...points] });
}
