import { HANDOFF } from '../../agent/run/agents.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { MAIN } from '../config/agents.js';
import type { Config } from '../config/schema.js';

const agentsIn = (config: Config): Record<string, Pick<Config, 'toolsAllow' | 'handoffs'>> => ({
  ...config.agents,
  [MAIN]: config,
});

/**
 * In the command every tool comes from a plugin or an MCP server, so `toolsAllow` is what sets the agents apart. Gives
 * the function that puts a reloaded config's lists in force. An agent that it lacks runs on, and keeps its list.
 */
export function narrowTools(hooks: Hooks, first: Config): (next: Config) => void {
  const started = agentsIn(first);
  const answers = new Map<string | undefined, { toolsAllow: string[] }>();
  let remove: (() => void) | undefined;
  const narrow = (config: Config): void => {
    for (const [id, { toolsAllow }] of Object.entries(agentsIn(config))) {
      // Whoever lists handoffs means them to be used.
      if (toolsAllow)
        answers.set(id, { toolsAllow: started[id]?.handoffs?.length ? [...toolsAllow, HANDOFF] : toolsAllow });
      else answers.delete(id);
    }
    if (answers.size > 0)
      remove ??= hooks.on('before_prompt_build', (_, { agentId }) => answers.get(agentId), { pluginId: 'agents' });
  };
  narrow(first);
  return narrow;
}

/** The config without what `narrowTools` can change in a reload. */
export const withoutToolLists = (config: Config): Config => ({
  ...config,
  agents: Object.fromEntries(
    Object.entries(config.agents ?? {}).map(([id, agent]) => [id, { ...agent, toolsAllow: undefined }]),
  ),
});
