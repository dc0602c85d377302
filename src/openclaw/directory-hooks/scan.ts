import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../errors/errors.js';
import { catalog } from '../../hooks/catalog.js';
import { isFolder, leadsOut, sortedNamesIn } from '../../storage/files.js';
import { INTERNAL_EVENT_KEYS } from '../host/internal-keys.js';
import { unknownHook } from '../host/misspelt.js';
import { readChecked, spelt } from '../loader/manifest.js';
import type { FoundHook, Source } from './hook.js';
import { manifestOf, readManifest } from './manifest.js';

const HANDLERS = ['handler.ts', 'handler.js', 'index.ts', 'index.js', 'handler.mjs', 'index.mjs'];

const hookList = spelt(['hooks'], z.object({ hooks: z.array(z.string()).optional() })).optional();
const packageJson = z.object({
  name: z.string().optional(),
  dependencies: z.record(z.string(), z.string()).optional(),
  openclaw: hookList,
  clawdbot: hookList,
});

export const readPackage = (dir: string): z.infer<typeof packageJson> =>
  readChecked(join(dir, 'package.json'), packageJson) ?? {};

/** Gives the path, or throws if it leads out of `dir`, by `..` or by a link. */
function inside(dir: string, name: string): string {
  const path = resolve(dir, name);
  if (existsSync(path) ? leadsOut(realpathSync(dir), realpathSync(path)) : leadsOut(dir, path))
    throw new Error(`${name} leads out of its folder, ${dir}, and is refused`);
  return path;
}

const EVENTS = [...INTERNAL_EVENT_KEYS, ...Object.keys(catalog)];

/** The events that can fire, and what to say of each of the others. */
function sortEvents(file: string, listed: readonly string[]): Record<'events' | 'warnings' | 'slips', string[]> {
  const sorted = { events: [] as string[], warnings: [] as string[], slips: [] as string[] };
  for (const event of listed) {
    const { hint, meant } = EVENTS.includes(event) ? {} : unknownHook(event, EVENTS);
    if (!hint) sorted.events.push(event);
    else
      sorted[meant ? 'slips' : 'warnings'].push(
        `${file}: The event ${JSON.stringify(event)} would never fire. ${hint}`,
      );
  }
  return sorted;
}

/** The hook in the folder `name` of `parent`. A faulty one is still found, so that it can say what is wrong. */
function hookAt(parent: string, name: string, source: Source): FoundHook {
  const dir = resolve(parent, name);
  const file = join(dir, 'HOOK.md');
  let manifest = manifestOf(basename(dir));
  let slips: string[] = [];
  try {
    inside(parent, name);
    manifest = readManifest(inside(dir, 'HOOK.md'), manifest.name);
    const { events, warnings, slips: misspelt } = sortEvents(file, manifest.events);
    slips = misspelt;
    const none = `${file}: It lists no events. Add metadata: { openclaw: { events: ["command:new"] } }`;
    if (events.length === 0) throw new Error(slips[0] ?? warnings[0] ?? none);
    const handler = HANDLERS.find((candidate) => existsSync(join(dir, candidate)));
    if (!handler) throw new Error(`${dir} has none of ${HANDLERS.join(', ')}`);
    return { manifest: { ...manifest, events }, warnings, slips, source, file, handlerFile: inside(dir, handler) };
  } catch (error) {
    return { manifest, slips, source, file, error: messageOf(error) };
  }
}

/** The hooks of a folder that is a pack or a single hook. */
function hookOrPack(parent: string, name: string, source: Source): FoundHook[] {
  const dir = resolve(parent, name);
  try {
    const { openclaw, clawdbot } = readPackage(dir);
    const listed = (openclaw ?? clawdbot)?.hooks ?? [];
    if (listed.length > 0) return listed.map((path) => hookAt(inside(parent, name), path, source));
  } catch (error) {
    return [{ manifest: manifestOf(basename(dir)), source, error: messageOf(error) }];
  }
  return existsSync(join(dir, 'HOOK.md')) ? [hookAt(parent, name, source)] : [];
}

const foldersIn = (dir: string): string[] => sortedNamesIn(dir).filter((name) => isFolder(join(dir, name)));

/** The hooks in a folder, which is a hook, a pack, or a collection of those. */
export function scan(dir: string, source: Source): FoundHook[] {
  if (!isFolder(dir)) return [];
  const own = hookOrPack(dir, '.', source);
  return own.length > 0 ? own : foldersIn(dir).flatMap((name) => hookOrPack(dir, name, source));
}

/** The hooks in a folder that a plugin's manifest names. */
export function scanDeclared(rootDir: string, path: string): FoundHook[] {
  try {
    return scan(inside(rootDir, path), 'plugin');
  } catch (error) {
    return [{ manifest: manifestOf(basename(rootDir)), source: 'plugin', error: messageOf(error) }];
  }
}

/** Each child of the managed folder is one install, which may itself be a collection. */
export const scanInstalls = (dir: string): FoundHook[] =>
  foldersIn(dir).flatMap((name) => {
    const own = hookOrPack(dir, name, 'managed');
    return own.length > 0 || lstatSync(join(dir, name)).isSymbolicLink() ? own : scan(join(dir, name), 'managed');
  });
