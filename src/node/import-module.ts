import { readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { ModuleCache } from 'jiti';
import { sdkModules } from '../plugins/host/sdk.js';

const require = createRequire(import.meta.url);

/** What a module gets from the host, so that it needs no install of its own and shares the host's instances. */
const HOST_MODULES: Record<string, () => Promise<unknown>> = {
  turnstream: () => import('../index.js'),
  'turnstream/operators': () => import('../../operators/index.js'),
  'turnstream/plugins': () => import('../plugins/index.js'),
  rxjs: () => import('rxjs'),
  'rxjs/operators': () => import('rxjs/operators'),
  zod: () => import('zod'),
  'zod/v4': () => import('zod'),
};

/** The installed package that a file belongs to, if any. */
const packageOf = (file: string): string | undefined =>
  /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file.replaceAll('\\', '/'))?.[0];

const textOf = (file: string): string => new TextDecoder().decode(readFileSync(file));

const isEsm = (source: string): boolean => /^\s*(import|export)\b/m.test(source);

/** `import` waits for a promise, so each loads when it is asked for. `require` cannot, so those are loaded first. */
async function hostModules(source: string): Promise<Record<string, unknown>> {
  const modules: Record<string, unknown> = {};
  for (const [name, load] of Object.entries(HOST_MODULES)) {
    if (source.includes(name) || !isEsm(source)) modules[name] = await load();
    else Object.defineProperty(modules, name, { get: load, enumerable: true });
  }
  return modules;
}

/**
 * Imports a TypeScript or JavaScript file and gives its exports. It and its own files are read afresh on each call;
 * the packages that it depends on are not. `sdk` is what it gets as `openclaw/plugin-sdk`.
 */
export async function importModule(file: string, sdk = sdkModules(console)): Promise<Record<string, unknown>> {
  const entry = realpathSync(file);
  const source = textOf(entry);
  const isOwn = (path: string): boolean => packageOf(path) === packageOf(entry);
  const { createJiti } = await import('jiti');
  const jiti = createJiti(entry, {
    moduleCache: false,
    // The default is the shared temporary folder, where another user could plant code.
    fsCache: join(require.resolve('jiti/package.json'), '../../.cache/jiti'),
    virtualModules: Object.assign(await hostModules(source), sdk),
  });
  for (const path in require.cache)
    if (path.endsWith('.json') && isOwn(path)) Reflect.deleteProperty(require.cache, path);

  const evaluate = (filename: string, text: string, async: boolean): unknown =>
    jiti.evalModule(text, { filename, cache, async, forceTranspile: true });

  // jiti hands plain JavaScript to Node, which never reads a file twice and knows none of the host's modules.
  // Answering for those files from the cache, which jiti asks first, keeps them here.
  const cache = new Proxy<ModuleCache>(
    {},
    {
      get(loaded, path: string) {
        if (path in loaded || !/\.[cm]?js$/.test(path) || !isOwn(path)) return loaded[path];
        return {
          get exports() {
            const text = textOf(path);
            return evaluate(path, text, isEsm(text));
          },
        };
      },
    },
  );

  await evaluate(entry, source, true);
  const exported = cache[entry]?.exports as Record<string, unknown> | undefined;
  return exported?.__esModule ? { ...exported } : { ...exported, default: exported };
}
