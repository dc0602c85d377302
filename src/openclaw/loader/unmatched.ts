import { UserError } from '../../errors/user-error.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { TurnContext } from '../../messages/context.js';
import type { Settings } from '../config.js';
import { missedTools, offeredIn, toolGuards } from '../host/matchers.js';

/** The turn that tool factories are asked about. */
export const SAMPLE: Omit<TurnContext, 'signal'> = {
  agentId: 'main',
  sessionKey: 'agent:main:main',
  sessionId: 'sample',
  runId: 'sample',
  trigger: 'user',
  lineage: [],
};

/** For the command, where the registry knows every tool: throws if a guard's matcher just misses one. */
export function insistOnMatchers(hooks: Hooks, { plugins }: Settings): void {
  const guards = toolGuards(hooks.list(), (id) => plugins?.entries?.[id]?.optional);
  if (guards.length === 0) return;
  const offered = offeredIn(hooks, { ...SAMPLE, signal: new AbortController().signal });
  const missed = missedTools(guards, ['sessions_spawn', ...offered]);
  if (missed.length > 0) throw new UserError(missed.map(({ message }) => message).join('\n'));
}
