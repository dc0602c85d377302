import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import type { ModuleCache } from 'jiti';
import { attempt } from '../../errors/errors.js';
import { readText } from '../../storage/files.js';
import { SDK_PATHS, sdkExports } from '../host/sdk.js';
import { sdkImportsIn } from './sdk-imports.js';

const require = createRequire(import.meta.url);

/** What a module gets from the host, so that it needs no install of its own and shares the host's instances. */
const HOST_MODULES: Record<string, () => Promise<unknown>> = {
  turnstream: () => import('../../index.js'),
  'turnstream/operators': () => import('../../../operators/index.js'),
  'turnstream/plugins': () => import('../../plugins.js'),
  rxjs: () => import('rxjs'),
  'rxjs/operators': () => import('rxjs/operators'),
  zod: () => import('zod'),
  'zod/v4': () => import('zod'),
};

/** A plugin that has one of these installed was written against that version. */
const REPLACEABLE = ['rxjs', 'zod'];

export interface ImportOptions {
  /** What it gets from `openclaw/plugin-sdk`. */
  readonly sdk?: object;
  /** Told of each name that it imports from there and does not get. */
  readonly onLacking?: (name: string) => void;
}

/** The installed package that a file belongs to, if any. */
const packageOf = (file: string): string | undefined =>
  /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file.replaceAll('\\', '/'))?.[0];

const isTypeScript = (file: string): boolean => /\.[cm]?ts$/.test(file);

/** As Node tells: it compiles as the body of a function. */
const isCommonJs = (file: string, source: string): boolean =>
  !isTypeScript(file) && attempt(() => compileFunction(source)) !== undefined;

function hasOwnCopy(entry: string, name: string): boolean {
  const [own, ours] = [createRequire(entry), require].map((from) => attempt(() => from.resolve(name)));
  return own !== undefined && own !== ours;
}

/** `import` waits for a promise, so each loads when it is asked for. `require` cannot, so those are loaded first. */
async function hostModules(entry: string, source: string): Promise<Record<string, unknown>> {
  const replaced = REPLACEABLE.filter((name) => hasOwnCopy(entry, name));
  const imports = /^\s*(import|export)\b/m.test(source);
  const modules: Record<string, unknown> = {};
  for (const [name, load] of Object.entries(HOST_MODULES)) {
    if (replaced.includes(name.split('/')[0] as string)) continue;
    if (source.includes(name) || !imports) modules[name] = await load();
    else Object.defineProperty(modules, name, { get: load, enumerable: true });
  }
  return modules;
}

/**
 * Imports a TypeScript or JavaScript file and gives its exports. It and its own files are read afresh on each call;
 * the packages that it depends on are not.
 */
export async function importModule(file: string, options: ImportOptions = {}): Promise<Record<string, unknown>> {
  const { sdk = sdkExports(console), onLacking } = options;
  const entry = realpathSync(file);
  const source = readText(entry);
  const isOwn = (path: string): boolean => packageOf(path) === packageOf(entry);
  const virtualModules = await hostModules(entry, source);
  for (const path of SDK_PATHS) virtualModules[path] = sdk;
  const { createJiti } = await import('jiti');
  // The default cache is in the shared temporary folder, where another user could plant code.
  const fsCache = join(require.resolve('jiti/package.json'), '../../.cache/jiti');
  const loader = (interopDefault: boolean): ReturnType<typeof createJiti> =>
    createJiti(entry, { moduleCache: false, fsCache, virtualModules, interopDefault });
  // `import` needs jiti's interop. `require` must not have it: it marks every module `__esModule`, which bundles believe.
  const [forImport, forRequire] = [loader(true), loader(false)];
  for (const path in require.cache)
    if (path.endsWith('.json') && isOwn(path)) Reflect.deleteProperty(require.cache, path);

  /** Any other path of the SDK gets ours too, unless OpenClaw itself is installed to answer for it. */
  function serveSdk(filename: string, text: string): void {
    if (!text.includes('openclaw/plugin-sdk')) return;
    const compiled = forImport.transform({ filename, source: text, ts: isTypeScript(filename), async: true });
    for (const { path, names } of sdkImportsIn(compiled)) {
      if (!(path in virtualModules) && forImport.esmResolve(path, { try: true })) continue;
      virtualModules[path] = sdk;
      for (const name of names) if (!(name in sdk)) onLacking?.(name);
    }
  }

  function evaluate(filename: string, text: string, async: boolean): unknown {
    const [jiti, cache] = isCommonJs(filename, text) ? [forRequire, required] : [forImport, imported];
    return jiti.evalModule(text, { filename, cache, async, forceTranspile: true });
  }

  // jiti hands plain JavaScript to Node, which never reads a file twice and knows none of the host's modules.
  // Answering for those files from the cache, which jiti asks first, keeps them here.
  const loaded: ModuleCache = {};
  const cacheFor = (asker: 'import' | 'require'): ModuleCache =>
    new Proxy(loaded, {
      get(_, path: string) {
        if (path in loaded || !/\.[cm]?[jt]s$/.test(path) || !isOwn(path)) return loaded[path];
        const text = readText(path);
        serveSdk(path, text);
        if (asker === 'import' && isTypeScript(path)) return undefined;
        return {
          get exports() {
            return evaluate(path, text, asker === 'import' && !isCommonJs(path, text));
          },
        };
      },
    });
  const [imported, required] = [cacheFor('import'), cacheFor('require')];

  serveSdk(entry, source);
  await evaluate(entry, source, true);
  const exported = loaded[entry]?.exports as Record<string, unknown> | undefined;
  return exported?.__esModule ? { ...exported } : { ...exported, default: exported };
}
