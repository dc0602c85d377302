import type { Rules } from '../../hooks/point.js';
import { registryOf } from '../../hooks/registry.js';
import type { Params } from '../../messages/messages.js';
import { workspaceDirOf } from '../config.js';
import type { Registering } from './host.js';
import { INTERNAL_EVENT_KEYS, onInternalEvent, type InternalHandler } from './internal-events.js';
import { unknownHook } from './misspelt.js';
import { leaveOut, type AnyOn } from './on.js';
import { lacking, refusal } from './permissions.js';
import type { AnyHandler } from './shapes.js';
import type { HostedPluginApi } from './types.js';

/** `registerHook` is for `type:action` events, though some plugins give it the name of a point. */
export function registerHook(plugin: Registering, on: AnyOn, pluginConfig: Params): HostedPluginApi['registerHook'] {
  const { host, core, policy, warn } = plugin;
  const { dispatchers } = registryOf(host.hooks);
  const context = (agentId?: string): object => ({
    pluginConfig,
    cfg: host.configForPlugins,
    workspaceDir: workspaceDirOf(host, agentId),
  });

  function onPoint(hook: string, rules: Rules, handler: AnyHandler): void {
    const refused =
      !policy.forwardTypedHooks && refusal(plugin, rules, ['forwardTypedHooks', ...lacking(hook, policy)]);
    if (!refused) return void on(hook, handler);
    const message = `Its ${hook} handler WILL NOT RUN, as it was given to registerHook and not to on. To run it, put this in the config: ${refused.line}`;
    leaveOut(plugin, message, hook, refused.stops);
  }

  function onEvent(key: string, handler: InternalHandler): void {
    if (!host.internalEvents) return warn(`Its ${key} handler will not run, as hooks.internal.enabled is false`);
    const refused = refusal(plugin, undefined, lacking(key, policy));
    if (refused)
      return warn(
        `Its ${key} handler WILL NOT RUN without permission. To give it, put this in the config: ${refused.line}`,
      );
    if (typeof handler !== 'function') return warn(`Its ${key} handler will not run, as it is no function`);
    onInternalEvent(core, key, handler, { context, timeoutMs: policy.timeoutMs });
  }

  function onUnknown(name: string): void {
    const { hint, meant } = unknownHook(name, [...INTERNAL_EVENT_KEYS, ...dispatchers.keys()]);
    leaveOut(plugin, `There is no event "${name}", so that handler will not run. ${hint}`, meant ?? name, !!meant);
  }

  return (events, handler) => {
    for (const name of [events].flat()) {
      const rules = dispatchers.get(name)?.rules;
      if (rules) onPoint(name, rules, handler as AnyHandler);
      else if (INTERNAL_EVENT_KEYS.includes(name)) onEvent(name, handler);
      else onUnknown(name);
    }
  };
}
