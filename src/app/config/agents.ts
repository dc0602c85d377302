import * as z from 'zod';

/** The id of the agent that the config's top-level keys describe. */
export const MAIN = 'main';

const names = z.array(z.string().min(1));

const common = {
  handoffs: names.optional(),
  /** Names, or patterns such as `web_*`. */
  toolsAllow: names.optional(),
};

const agent = z.strictObject({
  description: z.string().optional(),
  systemPrompt: z.string().optional(),
  model: z.string().min(1).optional(),
  workspace: z.string().min(1).optional(),
  ...common,
});

/** The top-level keys that say which agents there are, and what each may reach. */
export const agentsConfig = { agents: z.record(z.string(), agent).optional(), ...common };

export const agentIdsIn = ({ agents = {} }: { readonly agents?: object }): string[] => [MAIN, ...Object.keys(agents)];
