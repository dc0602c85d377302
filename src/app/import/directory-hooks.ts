import { dirname } from 'node:path';
import { directoryHooksConfig } from '../../openclaw/config.js';
import { discover } from '../../openclaw/directory-hooks/discover.js';
import { keyOf } from '../../openclaw/directory-hooks/hook.js';
import type { Source } from '../../openclaw/import/source.js';
import { literal } from '../../openclaw/import/variables.js';
import { isFolder } from '../../storage/files.js';
import type { Config } from '../config/schema.js';

type Internal = NonNullable<Config['hooks']>['internal'];

/**
 * The hooks that ran there. Each gets an entry that says whether it runs, since naming a folder would otherwise switch
 * them all on. `rest` is the new config so far, whose workspace and plugins may hold hooks too.
 */
export function directoryHooksFrom(source: Source, rest: Config): Internal {
  const section = source.root.at('hooks', 'internal');
  if (!section.given) return undefined;
  const { enabled, entries = {} } = section.takeKeys(directoryHooksConfig, ['load']);
  if (enabled === false) return (section.at('entries').leave('hooks.internal.enabled is false'), { enabled });
  const extraDirs = section.at('load', 'extraDirs').items.flatMap((item) => {
    const path = item.text();
    if (path && isFolder(source.path(path))) return source.path(path);
    item.leave('It is not a folder');
    return [];
  });

  // OpenClaw's installed hooks lie where ours do, in `hooks` in the state folder.
  const { dir } = source;
  const config = { ...rest, hooks: { internal: { enabled, entries, load: { extraDirs } } } };
  const { hooks } = discover({ config, baseDir: dir, stateDir: dir });
  const chosen = new Map<string, (typeof entries)[string]>();
  for (const hook of hooks) {
    const { entry, error, file } = hook;
    if (hook.enabled && error) source.leftOnDisk.push({ what: `The hook ${keyOf(hook)}`, why: error });
    const runs = hook.enabled && !error;
    if (runs && file && hook.source === 'managed') extraDirs.push(dirname(file));
    // OpenClaw started in spite of these.
    const faults = runs ? hook.faults : [];
    for (const fault of faults)
      source.toDo.push(`Mend the hook ${keyOf(hook)}, and take optional out of its entry. ${fault}`);
    if (runs || hook.source !== 'managed')
      chosen.set(
        keyOf(hook),
        runs ? { ...entry, enabled: true, ...(faults.length > 0 && { optional: true }) } : { enabled: false },
      );
  }
  for (const [key, entry] of section.at('entries').members) {
    if (!hooks.some((hook) => keyOf(hook) === key))
      entry.leave(`It is part of OpenClaw itself, or is not installed in ${dir}`);
  }
  return { entries: Object.fromEntries(chosen), load: { extraDirs: extraDirs.map(literal) } };
}
