// What the guards cannot reach on someone else's agent. A handler that would block if it failed is a guard, and to
// pass one by is an error unless `ctx.unguarded` says so. Any other handler is reported once, by name.
import type { Services } from '../../guard/turn/services.js';
import type { Catalog } from '../../hooks/catalog.js';
import type { RegisteredHandler } from '../../hooks/handler.js';
import { fitsAny } from '../../hooks/names.js';
import type { GuardContext } from './context.js';

type Name = keyof Catalog;

export const PROMPT_POINTS = [
  'agent_turn_prepare',
  'heartbeat_prompt_contribution',
  'before_agent_start',
  'before_prompt_build',
] as const satisfies Name[];
export const OUTBOUND_POINTS = ['reply_payload_sending', 'message_sending'] as const satisfies Name[];
const TOOL_POINTS = ['before_tool_call', 'before_tool_result', 'after_tool_call'] as const satisfies Name[];
const MODEL_POINTS: readonly Name[] = [
  ...PROMPT_POINTS,
  'before_agent_run',
  'llm_input',
  'model_call_started',
  'model_call_ended',
  'llm_output',
  'agent_end',
  ...OUTBOUND_POINTS,
  'message_sent',
];
const FIRED = new Set<string>([...MODEL_POINTS, ...TOOL_POINTS]);

/** Built-in plugins that do their whole job without their other points. Those guard nothing that happens here. */
const WHOLE_WITHOUT = new Set(['budget', 'tool-policy']);

/** Its handler on the transcript masks a store, and there is none here. Its other handlers are in force. */
const ONLY_WARNED_OF = 'redact';

export const handlersOn = ({ registry }: Services, names: readonly Name[]): RegisteredHandler[] =>
  names.flatMap((name) => registry.points[name].handlers);

export const guardsText = ({ registry }: Services): boolean =>
  OUTBOUND_POINTS.some((name) => !registry.points[name].idle);

const named = (handlers: readonly RegisteredHandler[]): string =>
  [...new Set(handlers.map(({ hook, pluginId }) => `${hook} from ${pluginId}`))].join(', ');

/** Says that `what` passes these handlers by, if there are any. */
export function reportMissed({ warnOnce }: Services, handlers: readonly RegisteredHandler[], what: string): void {
  if (handlers.length > 0) warnOnce(`${what}, so these handlers do not run: ${named(handlers)}`);
}

const unlisted = ({ unguarded = [] }: GuardContext, handlers: readonly RegisteredHandler[]): RegisteredHandler[] =>
  handlers.filter(({ hook }) => !unguarded.includes(hook));

/** Throws if any of the handlers that `what` passes by is a guard. The error lists the tool, or else their points. */
function refuseMissed(handlers: readonly RegisteredHandler[], what: string, toolName?: string): void {
  const guards = handlers.filter(({ onError }) => onError === 'block');
  if (guards.length === 0) return;
  const names = JSON.stringify(toolName === undefined ? [...new Set(guards.map(({ hook }) => hook))] : [toolName]);
  throw new Error(
    `${what}, so these guards are not in force: ${named(guards)}. To go on without them, give the ctx unguarded: ${names}`,
  );
}

const CANNOT_FIRE = 'Some points cannot fire on an AI SDK agent';

/** Asked at each call too, since a plugin may be loaded at any time. */
export function checkUnfired(services: Services, ctx: GuardContext): void {
  const { dispatchers, toolSources } = services.registry;
  const unfired = [...dispatchers]
    .flatMap(([name, { builtIn, handlers }]) => (builtIn && !FIRED.has(name) ? unlisted(ctx, handlers) : []))
    .filter(({ pluginId }) => !WHOLE_WITHOUT.has(pluginId));
  refuseMissed(
    unfired.filter(({ pluginId }) => pluginId !== ONLY_WARNED_OF),
    CANNOT_FIRE,
  );
  for (const id of new Set(unfired.map(({ pluginId }) => pluginId))) {
    const own = unfired.filter(({ pluginId }) => pluginId === id);
    reportMissed(services, own, CANNOT_FIRE);
  }
  for (const { pluginId } of toolSources)
    services.warnOnce(`The tools from ${pluginId} are not offered: guardTools guards only those that it is given`);
}

export const RUNS_ELSEWHERE = 'is run by the provider or the client';

function missedBy(services: Services, ctx: GuardContext, toolName: string): RegisteredHandler[] {
  if (fitsAny(toolName, ctx.unguarded ?? [])) return [];
  return handlersOn(services, TOOL_POINTS).filter(({ matches }) => matches?.({ toolName }) ?? true);
}

/** For a tool that has run already. */
export function reportTool(services: Services, ctx: GuardContext, toolName: string, why: string): void {
  reportMissed(services, missedBy(services, ctx, toolName), `The tool ${toolName} ${why}`);
}

/** For a tool that is on offer. */
export function checkTool(services: Services, ctx: GuardContext, toolName: string, why: string): void {
  refuseMissed(missedBy(services, ctx, toolName), `The tool ${toolName} ${why}`, toolName);
  reportTool(services, ctx, toolName, why);
}

/** For a call that no guarded model made. Its text is out of reach by now, but the call need not run past a gate. */
export function checkCaller(services: Services, ctx: GuardContext, toolName: string): void {
  const what = `${toolName} was called by a model that is not behind guardModel for this session`;
  checkUnfired(services, ctx);
  refuseMissed(unlisted(ctx, handlersOn(services, ['before_agent_run'])), what);
  reportMissed(services, unlisted(ctx, handlersOn(services, MODEL_POINTS)), what);
}

/**
 * Whether a tool that went through `guardTools` runs there. The key is its `args` or `providerOptions`, since those
 * are the objects that the SDK hands on to the model.
 */
export const runsGuarded = new WeakMap<object, boolean>();
