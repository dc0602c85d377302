import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Logger } from '../../../operators/types.js';
import { BUILT_IN_PLUGINS } from '../built-in-plugins.js';
import type { LoadedConfig } from '../config/load.js';
import { suggest } from '../../../operators/internal/spelling.js';
import { workspaceDirOf } from '../workspace/dir.js';
import type { PluginsConfig } from './config.js';
import { discover, inCollection, type Found } from './discover.js';

export const BUILT_IN = 'built-in';

export interface Selected extends Found {
  readonly entry: NonNullable<PluginsConfig['entries']>[string];
  /** Why it is not to be loaded. */
  readonly disabled?: string;
}

const SLOTS = { memory: 'memory', contextEngine: 'context-engine' } as const;

function fromPaths(paths: readonly string[], baseDir: string): Found[] {
  const byId = new Map<string, Found>();
  for (const found of paths.flatMap((path) => discover(path, baseDir))) {
    const earlier = byId.get(found.id);
    if (!earlier) byId.set(found.id, found);
    else if (earlier.source !== found.source)
      byId.set(found.id, { ...earlier, fault: `${found.source} has the same id` });
  }
  return [...byId.values()];
}

/** Where the config says so in as many words. */
function switchedOff({ enabled, deny, entries }: PluginsConfig, id: string): string | undefined {
  if (enabled === false) return 'plugins.enabled is false';
  if (deny?.includes(id)) return 'it is in plugins.deny';
  return entries?.[id]?.enabled === false ? 'its entry says enabled: false' : undefined;
}

/** Where it follows from what the config says of others, which the operator may not have meant. */
function crowdedOut({ allow, slots }: PluginsConfig, { id, kind }: Found): string | undefined {
  if (allow?.length && !allow.includes(id)) return 'it is not in plugins.allow';
  for (const [slot, ofKind] of Object.entries(SLOTS)) {
    const owner = slots?.[slot as keyof typeof SLOTS];
    if (owner && owner !== id && [kind].flat().includes(ofKind)) return `plugins.slots.${slot} is "${owner}"`;
  }
  return undefined;
}

/** The plugins that a config names, in order of loading: built-in ones, those at its paths, those that OpenClaw has. */
export function select(setup: LoadedConfig & { readonly logger: Pick<Logger, 'warn'> }): Selected[] {
  const { baseDir, logger } = setup;
  const { plugins = {} } = setup.config;
  const { entries = {}, allow = [], deny = [], load } = plugins;
  const atPaths = fromPaths(load?.paths ?? [], baseDir);
  const builtIn: Found[] = [];
  const elsewhere: Found[] = [];
  let extensions: Found[] | undefined;

  for (const id of new Set([...Object.keys(entries), ...allow, ...deny])) {
    const own = atPaths.find((found) => found.id === id);
    if (Object.hasOwn(BUILT_IN_PLUGINS, id)) {
      if (own) logger.warn(`Plugin ${id}: ${own.source} takes the place of the built-in plugin of that name`);
      else if (Object.hasOwn(entries, id)) builtIn.push({ id, source: BUILT_IN, rootDir: baseDir, files: [] });
    } else if (!own) {
      // Code in these folders runs only when the config names it.
      extensions ??= [...new Set([workspaceDirOf(setup), baseDir, homedir()])].flatMap((dir) =>
        inCollection(join(dir, '.openclaw', 'extensions')),
      );
      const there = extensions.find((found) => found.id === id);
      const hint = suggest(id, [...atPaths.map((found) => found.id), ...Object.keys(BUILT_IN_PLUGINS)]);
      if (there) elsewhere.push(there);
      else
        logger.warn(
          `The config names a plugin "${id}", but none has that id. ${hint} Or add its path to plugins.load.paths`,
        );
    }
  }

  return [...builtIn, ...atPaths, ...elsewhere].map((found) => {
    const off = switchedOff(plugins, found.id);
    const disabled = off ?? crowdedOut(plugins, found);
    if (disabled && !off) logger.warn(`Plugin ${found.id} is not loaded: ${disabled}`);
    return { ...found, entry: entries[found.id] ?? {}, disabled };
  });
}

/** The enabled plugins whose manifests list hook folders. What else is wrong with a plugin is said as it loads. */
export const declaringPlugins = (loaded: LoadedConfig): Selected[] =>
  select({ ...loaded, logger: { warn: () => undefined } }).filter(
    ({ hooks, disabled, fault }) => hooks?.length && !disabled && !fault,
  );
