import type { OnOptions } from '../../hooks/handler.js';
import { isGuardPoint, type Rules } from '../../hooks/point.js';
import type { HookPolicy, PluginEntry } from '../config.js';

const INJECTING = [
  'agent_turn_prepare',
  'before_agent_start',
  'before_prompt_build',
  'before_model_call',
  'heartbeat_prompt_contribution',
  'agent',
  'agent:bootstrap',
];

const CONVERSATIONAL = [
  'before_agent_reply',
  'before_model_resolve',
  'agent_turn_prepare',
  'before_agent_start',
  'before_prompt_build',
  'before_agent_run',
  'before_agent_finalize',
  'before_model_call',
  'llm_input',
  'llm_output',
  'agent_end',
];

/** The JSON5 that sets one thing in a plugin's entry. */
export const entryLine = (id: string, setting: string): string =>
  `plugins: { entries: { ${JSON.stringify(id)}: { ${setting} } } }`;

/** Whether a handler's answer counts here. If so it may be a guard: one that vetoes, claims, routes or narrows the tools. */
export const mayGuard = (rules: Rules | undefined): boolean => rules !== undefined && rules.mode !== 'void';

export const onErrorFor = (setting: PluginEntry['onError'], hook: string, rules: Rules): OnOptions['onError'] =>
  typeof setting === 'object' ? setting[hook] : isGuardPoint(rules) ? setting : undefined;

type Permission = 'allowConversationAccess' | 'allowPromptInjection' | 'forwardTypedHooks';

/** The settings that a plugin would need for this hook, and does not have. */
export const lacking = (hook: string, policy: HookPolicy): Permission[] => [
  ...(CONVERSATIONAL.includes(hook) && !policy.allowConversationAccess ? (['allowConversationAccess'] as const) : []),
  ...(INJECTING.includes(hook) && policy.allowPromptInjection === false ? (['allowPromptInjection'] as const) : []),
];

export interface Refusal {
  /** The line of config that would let the handler run. */
  readonly line: string;
  /** The agent must not start without the handler. */
  readonly stops: boolean;
}

/** What follows from a lack of these permissions. An operator's `false` settles it, except for a veto or a review. */
export function refusal(
  { id, policy }: { readonly id: string; readonly policy: HookPolicy },
  rules: Rules | undefined,
  missing: readonly Permission[],
): Refusal | undefined {
  if (missing.length === 0) return undefined;
  const isSettled = missing.some((permission) => policy[permission] === false);
  return {
    line: entryLine(id, `hooks: { ${missing.map((permission) => `${permission}: true`).join(', ')} }`),
    stops: !!rules && (isSettled ? isGuardPoint(rules) : mayGuard(rules)),
  };
}
