import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { LoadedConfig } from '../config/load.js';
import { resolvePath } from '../config/paths.js';
import { suggest } from '../../../operators/internal/spelling.js';
import { workspaceDirOf } from '../workspace/dir.js';
import { commandLogger } from './bundled/command-logger.js';
import { sessionMemory } from './bundled/session-memory.js';
import type { HookEntry } from './config.js';
import { keyOf, type FoundHook } from './hook.js';
import { hooksOfPlugins } from './of-plugins.js';
import { isFolder, scan, scanInstalls } from './scan.js';

/** A hook, and what the config and this machine make of it. */
export interface Hook extends FoundHook {
  readonly entry: HookEntry;
  readonly enabled: boolean;
  /** The requirements that are not met. */
  readonly missing: readonly string[];
}

const TRUE_WHEN_ABSENT = ['workspace.dir', 'browser.enabled', 'browser.evaluateEnabled'];

export const managedDir = ({ stateDir }: LoadedConfig): string => join(stateDir, 'hooks');

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

function isOnPath(name: string): boolean {
  const { PATH = '', PATHEXT = '' } = process.env;
  const endings = ['', ...PATHEXT.split(';')];
  return PATH.split(delimiter).some((dir) => endings.some((ending) => isProgram(join(dir, name + ending))));
}

function missingFor(
  { manifest: { os, always, requires }, needs }: FoundHook,
  entry: HookEntry,
  config: object,
): string[] {
  const missing = os.length === 0 || os.includes(process.platform) ? [] : [`the system ${os.join(' or ')}`];
  if (needs) missing.push(needs);
  if (always) return missing;
  const { bins, anyBins, env } = requires;
  const isSet = (path: string): unknown =>
    path.split('.').reduce<unknown>((value, key) => (Object(value) as Record<string, unknown>)[key], config) ??
    TRUE_WHEN_ABSENT.includes(path);
  return [
    ...missing,
    ...bins.filter((name) => !isOnPath(name)).map((name) => `the program ${name}`),
    ...(anyBins.length === 0 || anyBins.some(isOnPath) ? [] : [`one of the programs ${anyBins.join(', ')}`]),
    ...env
      .filter((name) => !process.env[name]?.trim() && !entry.env?.[name]?.trim())
      .map((name) => `the variable ${name}`),
    ...requires.config.filter((path) => !isSet(path)).map((path) => `the setting ${path}`),
  ];
}

/** Every hook, in running order, and what is odd about the config. It imports no handler. */
export function discover(loaded: LoadedConfig): { hooks: Hook[]; warnings: string[] } {
  const { config, baseDir } = loaded;
  const { enabled: master, entries = {}, load } = config.hooks?.internal ?? {};
  const extraDirs = (load?.extraDirs ?? []).map((dir) => resolvePath(dir, baseDir));
  const warnings = extraDirs
    .filter((dir) => !isFolder(dir))
    .map((dir) => `hooks.internal.load.extraDirs: ${dir} is not a folder`);

  // A later hook of the same name takes the earlier one's place in the order, as a Map's key does.
  const byName = new Map<string, FoundHook>();
  const declared = hooksOfPlugins(loaded, (message) => warnings.push(message));
  const trusted = [commandLogger, sessionMemory, ...declared, ...extraDirs.flatMap((dir) => scan(dir, 'extra'))];
  for (const hook of [...trusted, ...scanInstalls(managedDir(loaded))]) byName.set(hook.manifest.name, hook);
  const near = [...new Set([baseDir, workspaceDirOf(loaded)])];
  for (const hook of near.flatMap((dir) => scan(join(dir, 'hooks'), 'workspace'))) {
    const { name } = hook.manifest;
    const taken = byName.get(name);
    if (!taken) byName.set(name, hook);
    else if (taken.file !== hook.file)
      warnings.push(`${hook.file ?? name} is ignored: it cannot replace the ${taken.source} hook ${name}`);
  }

  const all = extraDirs.length > 0 || (master === true && Object.keys(entries).length === 0);
  const hooks = [...byName.values()].map((hook): Hook => {
    const named = Object.hasOwn(entries, keyOf(hook));
    const entry = (named && entries[keyOf(hook)]) || {};
    const wanted = entry.enabled ?? (hook.source !== 'workspace' && (named || all || hook.source === 'plugin'));
    return { ...hook, entry, enabled: master !== false && wanted, missing: missingFor(hook, entry, config) };
  });

  warnings.push(...hooks.flatMap((hook) => (hook.enabled && hook.warnings) || []));
  const keys = hooks.map(keyOf);
  for (const [key, { enabled }] of Object.entries(entries)) {
    if (keys.includes(key) || enabled === false) continue;
    warnings.push(`hooks.internal.entries.${key} names no hook. ${suggest(key, keys)}`);
  }
  return { hooks, warnings };
}
