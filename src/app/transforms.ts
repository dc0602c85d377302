import { realpath } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import type { LoadTransform, Transform } from '../gateway/webhooks/transform.js';
import { importModule } from '../openclaw/loader/import-module.js';
import { leadsOut } from '../storage/files.js';

type Exports = Record<string, unknown>;

function assertInside(folder: string, path: string, what: string): void {
  if (leadsOut(folder, path)) throw new Error(`${what} lies outside ${folder}`);
}

async function locate(root: string, folder: string, module: string): Promise<string> {
  const what = `the transform "${module}"`;
  assertInside(root, folder, 'hooks.transformsDir');
  if (isAbsolute(module) || /^~|:|(^|[\\/])\.\.([\\/]|$)/.test(module)) {
    throw new Error(`${what} must be a relative path inside ${folder}`);
  }
  const file = await realpath(resolve(folder, module)).catch((cause: unknown) => {
    throw new Error(`${what} is not in ${folder}`, { cause });
  });
  // Real paths, or a symlink would lead out of the folder.
  assertInside(await realpath(root), await realpath(folder), 'hooks.transformsDir');
  assertInside(await realpath(folder), file, what);
  return file;
}

/**
 * Loads JavaScript or TypeScript from `hooks/transforms` in `baseDir`, or from `dir` (`hooks.transformsDir`), which
 * must lie inside it. A loader evaluates each file once, so make a new one for a reload.
 */
export function transformLoader(baseDir: string, dir?: string): LoadTransform {
  const root = resolve(baseDir, 'hooks', 'transforms');
  const modules = new Map<string, Promise<Exports>>();
  return async ({ module, export: name }) => {
    const file = await locate(root, dir ? resolve(baseDir, dir) : root, module);
    const loading = modules.get(file) ?? importModule(file);
    modules.set(file, loading);
    const exports = await loading;
    const candidates = name ? [exports[name]] : [exports.default, exports.transform];
    const found = candidates.find((candidate) => typeof candidate === 'function');
    if (!found) throw new Error(`the transform "${module}" exports no function as ${name ?? 'default or transform'}`);
    return found as Transform;
  };
}
