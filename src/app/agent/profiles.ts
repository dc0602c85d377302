import type { AgentOptions } from '../../agent/options.js';
import type { AgentProfile } from '../../agent/profiles.js';
import { HANDOFF } from '../../agent/run/agents.js';
import { suggest } from '../../errors/spelling.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { Model } from '../../messages/model.js';
import type { Problem } from '../../messages/options.js';
import { agentIdsIn, MAIN } from '../config/agents.js';
import { configError, type LoadedConfig } from '../config/load.js';
import { problemWithModel, split } from '../config/models.js';
import type { Config } from '../config/schema.js';

function problemWithId(id: string, earlier: readonly string[]): string | undefined {
  if (!/^[\w.-]+$/.test(id)) return 'Name an agent with letters, digits, dots, dashes or underscores';
  // Webhooks ignore the case of an id.
  const twin = earlier.find((other) => other.toLowerCase() === id.toLowerCase());
  if (twin === MAIN) return `"${MAIN}" is the agent that the top-level keys describe. Choose another name`;
  return twin && `It differs from "${twin}" only in case. Choose another name`;
}

function problemsIn(config: Config): Problem[] {
  const ids = agentIdsIn(config);
  const problems: Problem[] = [];
  const note = (path: PropertyKey[], message: string | undefined): void =>
    void (message && problems.push({ path, message }));
  const checkHandoffs = (path: PropertyKey[], handoffs: readonly string[] = []): void => {
    for (const [at, id] of handoffs.entries()) {
      if (!ids.includes(id)) note([...path, 'handoffs', at], `There is no agent "${id}". ${suggest(id, ids)}`);
    }
  };
  checkHandoffs([], config.handoffs);
  for (const [at, [id, { model, handoffs }]] of Object.entries(config.agents ?? {}).entries()) {
    note(['agents', id], problemWithId(id, ids.slice(0, at + 1)));
    note(['agents', id, 'model'], model && problemWithModel(model, config.providers));
    checkHandoffs(['agents', id], handoffs);
  }
  return problems;
}

/** The config's other agents. Throws with all that is wrong. A model `chosen` by name answers for every one of them. */
export function agentsFrom(
  { config, configFile }: LoadedConfig,
  chosen: string | Model | undefined,
): Pick<AgentOptions, 'agents' | 'handoffs'> {
  const problems = problemsIn(config);
  if (problems.length > 0) throw configError(configFile, problems);
  const agents = Object.entries(config.agents ?? {}).map(([id, agent]): [string, AgentProfile] => {
    const { description, systemPrompt, handoffs, model } = agent;
    const own = model && typeof chosen !== 'string' ? split(model) : undefined;
    return [id, { description, systemPrompt, handoffs, provider: own?.provider, modelId: own?.model }];
  });
  return { handoffs: config.handoffs, ...(agents.length > 0 && { agents: Object.fromEntries(agents) }) };
}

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
