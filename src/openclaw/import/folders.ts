// Where OpenClaw keeps its plugins and its agents' workspaces. No plugin's code runs here.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isFolder, sortedNamesIn } from '../../storage/files.js';
import { discover, inCollection, type Found } from '../loader/discover.js';
import { MANIFEST } from '../loader/manifest.js';
import type { Section } from './section.js';
import type { Source } from './source.js';

const inside = (dir: string): string[] => sortedNamesIn(dir).map((name) => join(dir, name));

/** The folders that have a manifest, down to `depth` levels below `dir`. */
function withManifest(dir: string, depth: number): string[] {
  if (existsSync(join(dir, MANIFEST))) return [dir];
  return depth > 0 ? inside(dir).flatMap((child) => withManifest(child, depth - 1)) : [];
}

/** OpenClaw passes over loose files in such a folder. */
export const extensionsIn = (dir: string): Found[] =>
  inCollection(join(dir, 'extensions')).filter(({ source }) => isFolder(source));

export function installedIn(dir: string): Found[] {
  // Older releases have all packages in one project.
  const projects = [...inside(join(dir, 'npm', 'projects')), join(dir, 'npm')];
  const roots = [...projects.map((project) => join(project, 'node_modules')), join(dir, 'git')];
  const folders = roots.flatMap((root) => withManifest(root, 2));
  return [...extensionsIn(dir), ...folders.flatMap((folder) => discover(folder, dir))];
}

interface Rank {
  /** It becomes our `main`. */
  readonly isMain: boolean;
  /** It is OpenClaw's default agent. */
  readonly isDefault: boolean;
  readonly alone: boolean;
}

const UNREAD = {
  skills: 'turnstream does not read skills',
  'HEARTBEAT.md': 'It is not read. Put its text in heartbeat.prompt',
  'BOOT.md': 'It is not read',
  'BOOTSTRAP.md': 'It is not read',
};

/** Where OpenClaw looks for an agent's workspace. Its releases differ on the default agent of several. */
function placesFor(source: Source, id: string, { isDefault, alone }: Rank): string[] {
  const given = source.root.at('agents', 'defaults', 'workspace').text();
  const shared = source.path(given ?? 'workspace');
  const own = given ? join(shared, id) : source.path(`workspace-${id}`);
  return [...(alone ? [] : [own]), ...(isDefault ? [shared] : [])];
}

/** The agent's folder, which is used where it is. `named` is the key of its own entry. */
export function workspaceFrom(source: Source, id: string, named: Section, rank: Rank): string | undefined {
  const given = named.text();
  const places = given ? [source.path(given)] : placesFor(source, id, rank);
  const dir = places.find(isFolder);
  if (!dir) {
    const meanwhile = rank.isMain ? 'it has no persona or memory' : 'it shares that of main';
    source.toDo.push(`Give the agent ${id} a workspace. ${places.at(-1)} is not a folder, and until then ${meanwhile}`);
    return undefined;
  }
  for (const [name, why] of Object.entries(UNREAD)) {
    if (existsSync(join(dir, name))) source.leftOnDisk.push({ what: join(dir, name), why });
  }
  return dir;
}
