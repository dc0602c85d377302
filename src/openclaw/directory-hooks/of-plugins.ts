import { resolve } from 'node:path';
import type { Installation } from '../config.js';
import { entryLine, lacking, refusal } from '../host/permissions.js';
import { declaringPlugins, type Selected } from '../loader/select.js';
import { rulesOf, type FoundHook } from './hook.js';
import { isFolder, scanDeclared } from './scan.js';

/** A hook may do no more than the plugin that brings it. */
function underEntry(hook: FoundHook, { id, entry }: Selected): FoundHook {
  const { optional, onError, hooks: policy = {} } = entry;
  const { events } = hook.manifest;
  const lacks = [...new Set(events.flatMap((event) => lacking(event, policy)))];
  // One refusal leaves out the whole hook, so each of its events has a say.
  const refusals = events.flatMap((event) => refusal({ id, policy }, rulesOf(event), lacks) ?? []);
  const refused = refusals.find(({ stops }) => stops) ?? refusals[0];
  return { ...hook, refused, inherited: { optional, onError } };
}

/** Some manifests use `hooks` to list the points and events that their code registers on. */
const namesEvent = (path: string): boolean => /^[a-z]+([_:][a-z-]+)+$/.test(path);

/** The hooks that plugins declare, in the plugins' order. */
export function hooksOfPlugins(loaded: Installation, said: Record<'warnings' | 'problems', string[]>): FoundHook[] {
  return declaringPlugins(loaded).flatMap((plugin) => {
    const { id, rootDir, entry, hooks: paths = [] } = plugin;
    return paths.flatMap((path) => {
      const hooks = isFolder(resolve(rootDir, path)) ? scanDeclared(rootDir, path) : [];
      if (hooks.length > 0 || namesEvent(path)) return hooks.map((hook) => underEntry(hook, plugin));
      const message = `Plugin ${id}: Its manifest lists hooks in ${path}, and there are none`;
      if (entry.optional) said.warnings.push(message);
      else
        said.problems.push(
          `${message}. To start all the same, put this in the config: ${entryLine(id, 'optional: true')}`,
        );
      return [];
    });
  });
}
