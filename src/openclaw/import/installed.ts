// Where OpenClaw keeps the plugins that it has installed. No plugin's code runs here.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isFolder } from '../directory-hooks/scan.js';
import { discover, inCollection, type Found } from '../loader/discover.js';
import { MANIFEST } from '../loader/manifest.js';

const inside = (dir: string): string[] => (isFolder(dir) ? readdirSync(dir).sort() : []).map((name) => join(dir, name));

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
