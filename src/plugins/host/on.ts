import { registryOf } from '../../hooks/registry.js';
import type { OnOptions } from '../../hooks/handler.js';
import { nearest } from '../../../operators/internal/spelling.js';
import type { Rules } from '../../hooks/point.js';
import type { Registering } from './host.js';
import { refusal } from './permissions.js';
import { openClawHandler, type AnyHandler } from './shapes.js';

type Options = OnOptions & { readonly eligibleTriggers?: unknown };
export type AnyOn = (hook: string, handler: AnyHandler, options?: Options | null) => () => void;

const KNOWN = ['priority', 'timeoutMs', 'onError', 'matcher', 'final', 'stream', 'eligibleTriggers'];
const LABELS = ['name', 'description', 'registrationId', 'pluginId'];

/** OpenClaw's points for subsystems that do not exist here. No near name would be a help for these. */
const FOREIGN = /^(skill_|cron_|http_|before_install$|reply_dispatch$|resolve_exec_env$|channel_pairing_requested$)/;

const nothing = (): void => undefined;

/** Leaves out what OpenClaw ignores, where `hooks.on` would throw. The operator's deadlines beat the plugin's. */
function optionsFor({ policy, warn }: Registering, hook: string, rules: Rules, given: Options): OnOptions {
  const { priority, onError, final, stream, matcher, timeoutMs } = given;
  const ignored = Object.keys(given).filter((option) => !KNOWN.includes(option) && !LABELS.includes(option));
  const timed = rules.mode !== 'sync';
  const usable = timed && typeof timeoutMs === 'number' && timeoutMs >= 0 && Number.isFinite(timeoutMs);
  if (timeoutMs !== undefined && !usable) ignored.push('timeoutMs');
  if (matcher !== undefined && !rules.subject) ignored.push('matcher');
  if (ignored.length > 0) warn(`Its ${hook} handler runs without ${ignored.join(', ')}, which is of no use there`);
  const deadline = policy.timeouts?.[hook] ?? policy.timeoutMs ?? (usable ? Math.ceil(timeoutMs) : undefined);
  return {
    priority,
    onError,
    final,
    stream,
    matcher: rules.subject && matcher,
    timeoutMs: timed ? deadline : undefined,
  };
}

function forTriggers(triggers: unknown, handler: AnyHandler): AnyHandler {
  if (!Array.isArray(triggers) || triggers.length === 0) return handler;
  return (event, ctx) => (triggers.includes(ctx.trigger) ? handler(event, ctx) : undefined);
}

/**
 * The core's `on` under the operator's policy. What it cannot or may not register is a warning. A `native`
 * plugin gets the core's events as they are.
 */
export function hostedOn(plugin: Registering, { native = false } = {}): AnyOn {
  const { host, core, policy, warn } = plugin;
  const { dispatchers } = registryOf(host.hooks);
  const suggest = (hook: string): string =>
    FOREIGN.test(hook)
      ? 'It belongs to a part of OpenClaw that is not here'
      : `Did you mean "${nearest(hook, [...dispatchers.keys()])}"?`;

  for (const hook in policy.timeouts) {
    if (!dispatchers.has(hook)) warn(`Its entry sets a timeout for "${hook}", which is no hook. ${suggest(hook)}`);
  }

  return (hook, handler, options) => {
    const rules = dispatchers.get(hook)?.rules;
    const problem = rules
      ? refusal(core.id, hook, policy)
      : `There is no hook "${hook}", so that handler will not run. ${suggest(hook)}`;
    if (problem) warn(problem);
    if (problem || !rules) return nothing;
    const given = options ?? {};
    // What is not a function goes on as it is, for the registry to refuse.
    const adapted =
      native || typeof handler !== 'function'
        ? handler
        : forTriggers(given.eligibleTriggers, openClawHandler(host, hook, handler, given.final));
    return (core.on as AnyOn)(hook, adapted, optionsFor(plugin, hook, rules, given));
  };
}
