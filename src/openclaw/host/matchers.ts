import { nearMiss } from '../../errors/spelling.js';
import { UserError } from '../../errors/user-error.js';
import { catalog } from '../../hooks/catalog.js';
import type { Hooks, Registration } from '../../hooks/create-hooks.js';
import type { Plugin } from '../../hooks/plugin.js';
import { isGuardPoint, type Rules } from '../../hooks/point.js';
import { registryOf } from '../../hooks/registry.js';
import type { HookContext, TurnContext } from '../../messages/context.js';
import { expectTools, type Expectation, type Named } from '../../plugins/expected-tools.js';
import type { Settings } from '../config.js';
import { entryLine } from './permissions.js';

const isFor = ({ matcher = [] }: Registration, tool: string): boolean =>
  matcher.some((name) => name.trim().toLowerCase() === tool.toLowerCase());

const unmatched = ({ pluginId, hook, matcher = [] }: Registration): string =>
  `Plugin ${pluginId}: Its ${hook} handler is for ${matcher.map((name) => JSON.stringify(name)).join(', ')}, and no such tool is offered`;

/** Gives the function that warns of each handler whose `matcher` names none of the tools. One name of several is enough. */
export const matcherCheck = (
  handlers: readonly Registration[],
  warn: (message: string) => void,
): ((tools: readonly Named[]) => void) =>
  expectTools(
    handlers.flatMap((handler): Expectation<Named>[] => {
      const [name] = handler.matcher ?? [];
      if (name === undefined) return [];
      return [{ name, fits: (tool) => isFor(handler, tool), missing: (hint) => warn(unmatched(handler) + hint) }];
    }),
  );

/** The handlers that can say no to the tools that they name, and that the agent must not do without. */
export const toolGuards = (
  handlers: readonly Registration[],
  isOptional: (pluginId: string) => boolean | undefined,
): Registration[] =>
  handlers.filter(({ hook, matcher, pluginId }) => {
    const rules = (catalog as Record<string, Rules | undefined>)[hook];
    return matcher && rules && isGuardPoint(rules) && !isOptional(pluginId);
  });

/** The tools that a guard seems to be meant for and would never see: it names none on offer, and nearly names these. */
export const missedTools = (
  guards: readonly Registration[],
  offered: readonly string[],
): { tool: string; message: string }[] =>
  guards
    .filter((guard) => !offered.some((tool) => isFor(guard, tool)))
    .flatMap((guard) =>
      offered
        .filter((tool) => guard.matcher?.some((name) => nearMiss(name, [tool])))
        .map((tool) => ({
          tool,
          message:
            `${unmatched(guard)}, so "${tool}" would run unguarded. Correct the matcher, or rename the tool, as in ` +
            `mcpServers: { server: { rename: { tool: ${JSON.stringify(guard.matcher?.find((name) => nearMiss(name, [tool])))} } } }. ` +
            `If another tool is meant, put this in the config: ${entryLine(guard.pluginId, 'optional: true')}`,
        })),
    );

/** The names of the tools that plugins and MCP servers offer. The turn itself tells of a factory that fails. */
const offeredIn = (hooks: Hooks, ctx: HookContext): string[] =>
  [...registryOf(hooks).toolSources].flatMap(({ toolsFor }) => {
    try {
      return Object.keys(toolsFor(ctx as TurnContext));
    } catch {
      return [];
    }
  });

/** Checks the handlers against the tools of each turn. Tools can come after the start, so a missed one is refused here. */
export const matchersPlugin = (hooks: Hooks, isOptional: (pluginId: string) => boolean | undefined): Plugin => ({
  id: 'matchers',
  register({ on, logger }) {
    const handlers = hooks.list();
    if (!handlers.some(({ matcher }) => matcher)) return;
    const check = matcherCheck(handlers, (message) => logger.warn(message));
    let unmet = toolGuards(handlers, isOptional);
    on('llm_input', ({ tools = [] }) => {
      check(tools);
      unmet = unmet.filter((guard) => !tools.some(({ name }) => isFor(guard, name)));
    });
    if (unmet.length === 0) return;
    on('before_tool_call', ({ toolName }, ctx) => {
      if (missedTools(unmet, [toolName]).length === 0) return;
      const missed = missedTools(unmet, [toolName, ...offeredIn(hooks, ctx)]).find(({ tool }) => tool === toolName);
      if (missed) throw new Error(missed.message);
    });
  },
});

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
