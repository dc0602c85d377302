import * as z from 'zod';
import { checkTool, type Tools } from '../messages/tool.js';
import { HANDOFF, handoffTool } from './run/agents.js';
import type { Profile } from './run/setup.js';

/** One of the `agents`. It shares the hooks, the store and the sessions of the one that is made. */
export interface AgentProfile<Arguments = Record<string, unknown>, Other = never> {
  /** Tells the others' models what to hand to it. */
  readonly description?: string;
  readonly systemPrompt?: string;
  /** It has these and the plugins' tools, and none of another agent's. */
  readonly tools?: Tools<Arguments, Other>;
  /** Default: those of the agent that is made. */
  readonly provider?: string;
  readonly modelId?: string;
  readonly handoffs?: readonly string[];
}

interface Given extends AgentProfile {
  readonly agentId: string;
  readonly provider: string;
  readonly modelId: string;
  readonly agents?: Readonly<Record<string, AgentProfile>>;
}

const text = z.string().optional();

export const profileOptions = z.strictObject({
  description: text,
  systemPrompt: text,
  tools: z.object({}).optional(),
  provider: text,
  modelId: text,
  handoffs: z.array(z.string()).optional(),
} satisfies Record<keyof AgentProfile, z.ZodType>);

function profileFrom(id: string, given: AgentProfile, first: Given): Profile {
  const { description = '', provider = first.provider, modelId = first.modelId, handoffs = [] } = given;
  const tools = new Map(Object.entries(given.tools ?? {}).map(([name, tool]) => [name, checkTool(name, tool)]));
  return { id, description, systemPrompt: given.systemPrompt ?? '', provider, modelId, tools, handoffs };
}

/** The agent that is made and its `agents`, by id. Refuses a handoff that leads nowhere. */
export function profilesFrom(first: Given): Map<string, Profile> {
  const profiles = new Map([[first.agentId, profileFrom(first.agentId, first, first)]]);
  for (const [id, given] of Object.entries(first.agents ?? {})) {
    if (profiles.has(id))
      throw new TypeError(`agents.${id} has the id of the agent itself. Rename one, or set agentId`);
    if (!/^[\w.-]+$/.test(id))
      throw new TypeError(`An agent's id is letters, digits, dots, dashes or underscores, not ${JSON.stringify(id)}`);
    profiles.set(id, profileFrom(id, given, first));
  }
  for (const { id, handoffs, tools } of profiles.values()) {
    if (handoffs.length === 0) continue;
    if (tools.has(HANDOFF))
      throw new TypeError(`${id} has handoffs, so it cannot have a tool of its own named ${HANDOFF}`);
    const targets = handoffs.map((target) => {
      const profile = profiles.get(target);
      if (profile) return profile;
      throw new TypeError(
        `${id} cannot hand over to ${JSON.stringify(target)}. The agents are: ${[...profiles.keys()].join(', ')}`,
      );
    });
    tools.set(HANDOFF, handoffTool(targets));
  }
  return profiles;
}
