import { resolve } from 'node:path';
import * as z from 'zod';
import type { Agent } from '../agent/create-agent.js';
import { Lock } from '../async/lock.js';
import type { Hooks } from '../hooks/create-hooks.js';
import { registryOf } from '../hooks/registry.js';
import { checked, checkOptions } from '../messages/options.js';
import { pluginsConfig, type PluginsConfig } from '../openclaw/config.js';
import { memorySystemEvents, systemEventsPlugin } from '../sessions/system-events.js';
import { open as openHooks } from './features/directory-hooks.js';
import { Features, type FeatureKind, type Setup } from './features/feature.js';
import { open } from './features/plugins.js';

export interface LoadedPlugins {
  /** Starts the plugins' services, and lets them hear the agent's events. Call it before the first message. */
  start(agent: Agent): Promise<void>;
  /**
   * Reads every plugin again and swaps them all at once. It rejects if one fails or would lose a handler to a new
   * mistake, even an optional one that was running. Those that were loaded then stay in force.
   */
  reload(config?: PluginsConfig): Promise<void>;
  /** Unloads the plugins and stops their services. Call it after `agent.close()`. */
  close(): Promise<void>;
}

/** A plugin may bring its guard as a directory hook. */
const KINDS: readonly FeatureKind[] = [
  { name: 'plugins', section: () => true, load: () => ({ open }) },
  { name: 'directory-hooks', section: () => true, load: () => ({ open: openHooks }) },
];

const path = z.string().min(1).optional();
const optionsSchema = z.strictObject({ baseDir: path, stateDir: path, workspaceDir: path });

/**
 * Loads plugins from files, folders and packages, as the `turnstream` command does. `config` is the `plugins` section
 * of a config file. The workspace's files, and plugins' routes and `turnstream` commands, need the command.
 *
 * - Paths are relative to `baseDir`, by default the working directory. Plugins keep their state in `stateDir`
 *   (`.turnstream`), and are told that the workspace is `workspaceDir` (`baseDir`).
 * - In a folder of plugins, names that start with `.` or `_`, tests and declaration files are passed over. So is a
 *   folder with no index (`.ts`, `.js`, `.mjs`, `.cjs` or `.mts`), with a warning. `allow` may choose among them.
 * - A plugin's code must lie inside its folder. It is what `package.json` lists under `openclaw.runtimeExtensions` or
 *   `openclaw.extensions`, or else the index, or else `main`. A file that is a manifest's entry has that manifest's id.
 * - `.openclaw/extensions` is looked for in the workspace, beside the config and in the home folder.
 * - `enabled: false` warns of each entry that says `enabled: true`.
 * - A plugin is given `turnstream`, `turnstream/operators`, `turnstream/plugins`, `rxjs` and `zod`. If it has its own
 *   `rxjs` or `zod` installed, it gets that copy. Compiled code is cached in `node_modules/.cache/jiti`.
 * - If the `openclaw` package is installed beside a plugin, it answers for `openclaw/plugin-sdk/...`, except for
 *   `core`, `plugin-entry`, `runtime-env` and `diagnostic-runtime`. In minified code, an import that we lack may go
 *   unseen.
 *
 * @example
 * const plugins = await loadPlugins(hooks, { load: { paths: ['./plugins'] } });
 * await plugins.start(agent);
 */
export async function loadPlugins(
  hooks: Hooks,
  config: PluginsConfig,
  options?: { readonly baseDir?: string; readonly stateDir?: string; readonly workspaceDir?: string },
): Promise<LoadedPlugins> {
  const { baseDir = '.', stateDir = '.turnstream', workspaceDir } = checkOptions('loadPlugins', optionsSchema, options);
  const systemEvents = memorySystemEvents();
  const places = { baseDir: resolve(baseDir), stateDir: resolve(baseDir, stateDir), configFile: 'loadPlugins' };
  const setupFor = (given: PluginsConfig): Setup => {
    const plugins = checked(`The plugins' config is wrong`, pluginsConfig, given);
    const config = { plugins, ...(workspaceDir && { workspace: workspaceDir }) };
    return { ...places, config, hooks, logger: registryOf(hooks).logger, systemEvents };
  };
  const features = new Features(KINDS, setupFor(config));
  await features.open();
  const removeSystemEvents = hooks.use(systemEventsPlugin(systemEvents));

  let closed = false;
  // Two reloads that overlapped would each swap out the same old plugins.
  const changes = new Lock();
  return {
    start: (agent) => changes.run(() => features.start(agent)),
    reload: (next) =>
      changes.run(async () => {
        if (closed) throw new Error('The plugins have been closed');
        await features.reload(setupFor(next ?? config));
        config = next ?? config;
      }),
    close: () =>
      changes.run(() => {
        closed = true;
        removeSystemEvents();
        return features.close();
      }),
  };
}
