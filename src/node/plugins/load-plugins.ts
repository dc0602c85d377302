import { resolve } from 'node:path';
import type { Agent } from '../../agent/create-agent.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { registryOf } from '../../hooks/registry.js';
import { describeIssues } from '../../messages/schema.js';
import { memorySystemEvents, systemEventsPlugin } from '../../plugins/system-events.js';
import { suggestFix } from '../../messages/options.js';
import type { Setup } from '../feature.js';
import { pluginsConfig, type PluginsConfig } from './config.js';
import { open } from './feature.js';

export interface LoadedPlugins {
  /** Starts the plugins' services, and lets them hear the agent's events. Call it before the first message. */
  start(agent: Agent): Promise<void>;
  /** Reads every plugin again and swaps them all at once. If it rejects, those that were loaded stay in force. */
  reload(config?: PluginsConfig): Promise<void>;
  /** Unloads the plugins and stops their services. Call it after `agent.close()`. */
  close(): Promise<void>;
}

/**
 * Loads plugins from files, folders and packages. `config` is the `plugins` section of a config file, and its paths
 * are relative to `baseDir`, by default the working directory.
 *
 * @example
 * const plugins = await loadPlugins(hooks, { load: { paths: ['./plugins'] } });
 * await plugins.start(agent);
 */
export async function loadPlugins(
  hooks: Hooks,
  config: PluginsConfig,
  {
    baseDir = '.',
    stateDir = '.turnstream',
    workspaceDir,
  }: { readonly baseDir?: string; readonly stateDir?: string; readonly workspaceDir?: string } = {},
): Promise<LoadedPlugins> {
  const systemEvents = memorySystemEvents();
  const places = { baseDir: resolve(baseDir), stateDir: resolve(baseDir, stateDir), configFile: 'loadPlugins' };
  const setupFor = (given: PluginsConfig): Setup => {
    const { data: plugins, error } = pluginsConfig.safeParse(given, { error: suggestFix });
    if (error) throw new TypeError(`The plugins' config is wrong: ${describeIssues(error)}`);
    const config = { plugins, ...(workspaceDir && { workspace: workspaceDir }) };
    return { ...places, config, hooks, logger: registryOf(hooks).logger, systemEvents };
  };
  const feature = await open(setupFor(config));
  const removeSystemEvents = hooks.use(systemEventsPlugin(systemEvents));

  let closed = false;
  let changes: Promise<void> = Promise.resolve();
  // Two reloads that overlapped would each swap out the same old plugins.
  const inTurn = (change: () => void | Promise<void>): Promise<void> => (changes = changes.then(change, change));
  return {
    start: (agent) => inTurn(() => feature.start(agent)),
    reload: (next) =>
      inTurn(async () => {
        if (closed) throw new Error('The plugins have been closed');
        await (await feature.prepareReload(setupFor(next ?? config))).commit();
        config = next ?? config;
      }),
    close: () =>
      inTurn(() => {
        closed = true;
        removeSystemEvents();
        return feature.close();
      }),
  };
}
