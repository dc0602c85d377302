import {
  Agent,
  getHandoff,
  getTransferMessage,
  type AgentOutputType,
  type FunctionTool,
  type Handoff,
  type RunContext,
  type RunToolApprovalItem,
  type Tool,
} from '@openai/agents-core';
import { MODEL_POINTS, OUTBOUND_POINTS, type ApprovalRequest, type GuardedTurn } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { Params } from '../../messages/messages.js';
import { staysInside } from '../../messages/tool.js';
import { parsed } from '../../messages/json.js';
import { open } from '../context.js';
import { guardsFor, origins, reportTool, type AgentGuardContext, type AgentGuards, type AnyAgent } from './context.js';
import { watched } from './failures.js';
import { GuardedModel } from './guarded-model.js';
import { guardedTool } from './guarded-tool.js';
import { runOf } from './runner.js';

/** By its `invoke`, which a namespace keeps: the guards of the agent that a tool runs. */
const agentTools = new WeakMap<object, AgentGuards>();

/** A run's `lastAgent` is a guarded one, and its hooks must not fire twice. */
function originalOf(given: AnyAgent, { hooks }: AgentGuards): AnyAgent {
  const { guards, agent = given } = origins.get(given) ?? {};
  if (guards && guards.hooks !== hooks) throw new TypeError(`The agent ${given.name} is behind other hooks already`);
  if (!(agent instanceof Agent))
    throw new TypeError(
      'guardAgent takes an Agent of @openai/agents, loaded with import, on the same copy of @openai/agents-core as turnstream',
    );
  if ('capabilities' in agent)
    throw new TypeError(`guardAgent cannot reach the tools of the sandbox agent ${given.name}`);
  return agent;
}

/** An agent of the same session knows the placeholders, so its input keeps them. */
function marked({ hooks, ctx }: AgentGuards, tool: FunctionTool): FunctionTool {
  const inner = agentTools.get(tool.invoke);
  const same = inner?.hooks === hooks && inner.ctx.sessionKey === ctx.sessionKey && inner.ctx.store === ctx.store;
  return same ? staysInside(tool) : tool;
}

function reportGaps(turn: GuardedTurn, guards: AgentGuards, agent: AnyAgent, tools: readonly Tool[]): void {
  for (const tool of tools) {
    if (tool.type !== 'function') reportTool(guards, turn, tool.name, 'is not a function tool');
    // Only an agent's tool has `on`. The SDK keeps the agent itself out of reach.
    else if ('on' in tool && agentTools.get(tool.invoke)?.hooks !== guards.hooks) {
      const why = 'runs an agent that is not guarded (make it with guardAgent(hooks, agent, ctx).asTool)';
      reportTool(guards, turn, tool.name, why, MODEL_POINTS);
    }
  }
  if (agent.toolUseBehavior !== 'run_llm_again')
    turn.reportGap(`The toolUseBehavior of ${agent.name} makes a reply of a tool's output`, {
      points: OUTBOUND_POINTS,
    });
  if (agent.prompt) turn.reportGap(`The provider keeps the prompt of ${agent.name}`, { points: ['before_model_call'] });
}

/** A handoff's input as `onHandoff` gets it, with the real values that a tool of its name would get. */
function restored(turn: GuardedTurn, toolName: string, input: string): string {
  const params = parsed(input) as Params;
  const verdict = turn.hides(params) ? turn.restore({ toolName, params }) : undefined;
  return verdict?.action === 'allow' ? JSON.stringify(verdict.params) : input;
}

/** `copies` has each agent's guarded copy, since handoffs may go round in a circle. */
function guarded(guards: AgentGuards, given: AnyAgent, copies: Map<AnyAgent, AnyAgent>): AnyAgent {
  const agent = originalOf(given, guards);
  const known = copies.get(agent);
  if (known) return known;
  const checks = open(guards);
  reportGaps(checks, guards, agent, agent.tools);
  const model = new GuardedModel(guards, agent);
  const copy = agent.clone({ model, handoffs: [] });
  copies.set(agent, copy);
  origins.set(copy, { guards, agent });

  const guardedHandoff = (handoff: Handoff<unknown, AgentOutputType>): Handoff<unknown, AgentOutputType> => {
    guards.transfers.add(getTransferMessage(handoff.agent));
    return handoff.clone({
      agent: guarded(guards, handoff.agent, copies),
      async onInvokeHandoff(context, input) {
        const given = restored(runOf(guards).turn, handoff.toolName, input);
        return guarded(guards, await handoff.onInvokeHandoff(context, given), copies);
      },
    });
  };
  const asTool = copy.asTool.bind(copy);
  const emitters = [agent, copy].map((one) => one.emit.bind(one) as (...event: unknown[]) => boolean);
  // `tools` stays as it is: a serialised run finds the agents that are used as tools by those very objects.
  Object.assign(copy, {
    handoffs: Object.freeze(agent.handoffs.map((one) => guardedHandoff(getHandoff(one)))),
    async getAllTools(...[context, span]: Parameters<AnyAgent['getAllTools']>) {
      const own = Object.create(agent, { mcpServers: { value: agent.mcpServers.map(watched) } }) as AnyAgent;
      const tools = await (agent.mcpServers.length > 0 ? own : agent).getAllTools(context, span);
      reportGaps(checks, guards, agent, tools);
      const servers = agent.mcpServers.map(({ name }) => name);
      for (const { name } of tools) model.known.add(name);
      return tools.map((tool) =>
        tool.type === 'function' ? guardedTool(guards, marked(guards, tool), servers) : tool,
      );
    },
    getPrompt: (context: RunContext) => agent.getPrompt(context),
    getSystemPrompt: (context: RunContext) => agent.getSystemPrompt(context),
    hasExplicitToolConfig: () => agent.hasExplicitToolConfig(),
    emit: (...event: unknown[]) => emitters.map((emit) => emit(...event)).includes(true),
    clone: (config: Parameters<AnyAgent['clone']>[0]) => guarded(guards, agent.clone(config), new Map()),
    asTool(options: Parameters<typeof asTool>[0]) {
      const tool = asTool(options);
      agentTools.set(tool.invoke, guards);
      return tool;
    },
  });
  // A model or a handoff that was put in later would pass the guards by.
  return Object.freeze(copy) as AnyAgent;
}

/**
 * Gives a copy of an agent of the OpenAI Agents SDK whose model, tools and handoffs are behind the hooks.
 *
 * - Under `redact`, the run is given the user's messages masked, so its state, its session and its guardrails have placeholders.
 * - A handoff stays in its turn, and is not judged. `onHandoff` gets the values that `redact` would restore for a tool of its name.
 *   If it may not have one of them, it gets placeholders.
 * - An agent that is a tool may be given placeholders, if it has its caller's `sessionKey` and `store`.
 * - The SDK does not interrupt twice for one call, so a new question is then a denial. `alwaysApprove` is `allow-always`,
 *   where the guards offer that.
 * - A tool's error, or an MCP server's, is an `error` to the guards. The model reads what they leave of the
 *   `errorFunction`'s text.
 * - After a veto of the reply, `finalOutput` is what had been shown. With an `outputType`, it is a `ModelRefusalError`.
 * - Under `redact` or an outbound handler, the provider's raw events are withheld, and its spans carry no data.
 * - These are errors where they would pass a guard by: hosted, shell, computer and patch tools, a stored `prompt`,
 *   `previousResponseId`, `conversationId`, audio, and a `toolUseBehavior` that makes a reply of a tool's output.
 *
 * @example
 * const result = await run(guardAgent(hooks, agent, { sessionKey: user.id }), 'Refund my order');
 */
export function guardAgent<Context, Output extends AgentOutputType, Own>(
  hooks: Hooks<Own>,
  agent: Agent<Context, Output>,
  ctx: AgentGuardContext,
): Agent<Context, Output> {
  const copy = guarded(guardsFor(hooks, ctx), agent as unknown as AnyAgent, new Map());
  return copy as unknown as Agent<Context, Output>;
}

/**
 * What the guards ask about an interruption of a run that has just stopped, with the arguments that would run.
 * Empty if only the tool's own `needsApproval` asks. A serialised state does not hold these, so keep them beside it.
 */
export function requestsOf({ agent, rawItem }: RunToolApprovalItem): readonly ApprovalRequest[] {
  return (rawItem.type === 'function_call' && origins.get(agent)?.guards.requests.get(rawItem.callId)) || [];
}
