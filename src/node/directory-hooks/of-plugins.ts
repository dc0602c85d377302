import { resolve } from 'node:path';
import { catalog } from '../../hooks/catalog.js';
import { entryLine, lacking } from '../../plugins/host/permissions.js';
import type { LoadedConfig } from '../config/load.js';
import { declaringPlugins, type Selected } from '../plugins/select.js';
import type { FoundHook } from './hook.js';
import { isFolder, scanDeclared } from './scan.js';

/** A hook may do no more than the plugin that brings it. */
function withPermissions(hook: FoundHook, { id, entry }: Selected): FoundHook {
  const lacks = new Set(hook.manifest.events.flatMap((event) => lacking(event, entry.hooks ?? {})));
  const line = entryLine(id, `hooks: { ${[...lacks].join(', ')} }`);
  return lacks.size === 0 ? hook : { ...hook, needs: `this in the config: ${line}` };
}

/** The hooks that plugins declare. Of two with one name, the first plugin's is kept. */
export function hooksOfPlugins(loaded: LoadedConfig, warn: (message: string) => void): FoundHook[] {
  const byName = new Map<string, FoundHook>();
  for (const plugin of declaringPlugins(loaded)) {
    const { id, rootDir, hooks: paths = [] } = plugin;
    for (const path of paths) {
      if (!isFolder(resolve(rootDir, path))) {
        // Some manifests use the key to list the points that their code registers on.
        if (!Object.hasOwn(catalog, path))
          warn(`Plugin ${id}: Its manifest lists hooks in ${path}, which is no folder`);
        continue;
      }
      for (const hook of scanDeclared(rootDir, path)) {
        const { name } = hook.manifest;
        if (byName.has(name)) warn(`Plugin ${id}: Its hook ${name} is ignored: an earlier one has that name`);
        else byName.set(name, withPermissions(hook, plugin));
      }
    }
  }
  return [...byName.values()];
}
