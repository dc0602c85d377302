export { guardAgent, requestsOf } from './hosts/openai-agents/guard-agent.js';
export { guardActivity } from './hosts/activity.js';
export { maskInput } from './hosts/mask-input.js';

export type { AgentGuardContext } from './hosts/openai-agents/context.js';
