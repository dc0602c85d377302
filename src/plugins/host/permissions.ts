import type { HookPolicy } from './types.js';

const INJECTING = [
  'agent_turn_prepare',
  'before_agent_start',
  'before_prompt_build',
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
  'llm_input',
  'llm_output',
  'agent_end',
];

/** The JSON5 that sets one thing in a plugin's entry. */
export const entryLine = (id: string, setting: string): string =>
  `plugins: { entries: { ${JSON.stringify(id)}: { ${setting} } } }`;

/** The settings that a plugin would need for this hook, and does not have. */
export const lacking = (hook: string, policy: HookPolicy): string[] => [
  ...(CONVERSATIONAL.includes(hook) && !policy.allowConversationAccess ? ['allowConversationAccess: true'] : []),
  ...(INJECTING.includes(hook) && policy.allowPromptInjection === false ? ['allowPromptInjection: true'] : []),
];

/** Why the plugin may not have this hook, and the line of config that would let it. */
export function refusal(id: string, hook: string, policy: HookPolicy): string | undefined {
  const missing = lacking(hook, policy);
  if (missing.length === 0) return undefined;
  const line = entryLine(id, `hooks: { ${missing.join(', ')} }`);
  return `Its ${hook} handler WILL NOT RUN without permission. To give it, put this in the config: ${line}`;
}
