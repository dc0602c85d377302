import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, relative, resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { defineConfig, type Options } from 'tsup';
import { locales } from 'zod';
import { pageFiles } from './src/inspector/page-files.js';

/** The module that builds the inspector's page is replaced by the page that it builds. */
const inspectorPage: Plugin = {
  name: 'inspector-page',
  setup: (build) =>
    build.onLoad({ filter: /inspector[\\/]page-files\.ts$/ }, async () => ({
      contents: `export const pageFiles = async () => (${JSON.stringify(await pageFiles())});`,
    })),
};

/** Half of zod is its messages in sixty languages. A plugin that asks for one gets it from the installed zod. */
const lazyLocales: Plugin = {
  name: 'lazy-zod-locales',
  setup: (build) =>
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: [
        `import { createRequire } from 'node:module';`,
        `const lazy = (name) => () => createRequire(import.meta.url)('zod/v4/locales')[name]();`,
        ...Object.keys(locales).map((name) => `export const ${name} = lazy('${name}');`),
      ].join('\n'),
    })),
};

/**
 * esbuild makes a file for each set of lazy imports that share code, which cuts the core into forty, and Node pays for
 * each. When every lazy import of ours needs all that `run` does, the core stays in one piece.
 */
const wholeCore: Plugin = {
  name: 'whole-core',
  setup(build) {
    const core = resolve('src/cli/run.ts');
    build.onResolve({ filter: /^\./ }, ({ kind, path, importer, resolveDir }) =>
      kind === 'dynamic-import' && importer.endsWith('.ts')
        ? { path: relative('.', resolve(resolveDir, path)), namespace: 'lazy' }
        : undefined,
    );
    build.onResolve({ filter: /^core$/, namespace: 'lazy' }, () => ({ path: core, sideEffects: true }));
    build.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `import 'core'; export * from ${JSON.stringify(resolve(path))};`,
      resolveDir: '.',
    }));
  },
};

/** Bundled CommonJS asks for Node's own modules with `require`. A banner that made one would keep every entry out of browsers. */
const requiredBuiltins: Plugin = {
  name: 'required-builtins',
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, ({ kind, path }) =>
      kind === 'require-call' && isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: `export * from '${path}';` }));
  },
};

function noticeOf(dir: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8')) as Record<
    string,
    string
  >;
  const files = readdirSync(dir).filter((file) => /^(licen[sc]e|notice|copyright)/i.test(file));
  // The Apache License names no holder, so the copy that another package brings serves for all.
  if (files.length === 0 && license !== 'Apache-2.0')
    throw new Error(`${dir} has no licence file, so it cannot be bundled`);
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(dir, file), 'utf8').trim())].join(
    '\n\n',
  );
}

/** The inspector's page is built apart, so esbuild does not list these among the inputs. */
const PAGE_PACKAGES = ['node_modules/diff', 'node_modules/eventsource-parser', 'node_modules/preact'];

/** Adds the licence of each package that was bundled. */
const notices = (who: string, file: string): Plugin => ({
  name: 'third-party-notices',
  setup: (build) =>
    build.onEnd(({ metafile, outputFiles }) => {
      const inputs = Object.values(metafile?.outputs ?? {}).flatMap((output) => Object.keys(output.inputs));
      const dirs = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
      const texts = new Set([...dirs, ...PAGE_PACKAGES].sort().map(noticeOf));
      const text = [`${who} includes these packages.`, ...texts].join(`\n\n${'-'.repeat(80)}\n\n`);
      const path = resolve(build.initialOptions.outdir ?? '', file);
      outputFiles?.push({ path, text, contents: Buffer.from(text), hash: '' });
    }),
});

/**
 * LangChain loads `zod/v4` lazily, and esbuild then makes a bundle in which `import * as z from 'zod'` does not start
 * zod. Using one of its names by the other path does.
 */
const startsZod: NonNullable<Options['plugins']>[number] = {
  name: 'starts-zod',
  renderChunk: (code) =>
    / from "zod";$/m.test(code)
      ? { code: `import { ZodType as startedZod } from "zod/v4";\nstartedZod.name;\n${code}` }
      : undefined,
};

const shared: Options = { format: 'esm', target: 'es2022', removeNodeProtocol: false };

/** rxjs and zod are the user's own. ajv and the MCP client are devDependencies, so they go in: installed, they are 14 MB. */
const library: Options = {
  ...shared,
  entry: {
    index: 'src/index.ts',
    operators: 'operators/index.ts',
    testing: 'src/testing/index.ts',
    guard: 'src/guard/index.ts',
    'ai-sdk': 'src/ai-sdk.ts',
    langchain: 'src/langchain.ts',
    'openai-agents': 'src/openai-agents.ts',
    plugins: 'src/plugins.ts',
    gateway: 'src/gateway/index.ts',
    ui: 'src/ui/index.ts',
    'ui/client': 'src/ui/client/index.ts',
    taps: 'src/taps/index.ts',
    node: 'src/node.ts',
  },
  // The two builds run side by side, so each cleans only its own files.
  clean: ['!cli.js', '!cli/**'],
  plugins: [startsZod],
  esbuildPlugins: [
    inspectorPage,
    requiredBuiltins,
    notices('turnstream/node and turnstream/gateway', 'THIRD-PARTY-NOTICES.txt'),
  ],
  // tsup's types build sets an option that TypeScript 6 deprecates. Checking is the job of `npm run typecheck`.
  dts: { compilerOptions: { ignoreDeprecations: '6.0', noCheck: true } },
};

/**
 * Holds the packages that only the command uses (they are devDependencies), so that nobody installs them. It also
 * holds rxjs and zod, whose 300 files would take most of its start-up. Plugins get these copies from import-module.ts.
 */
const command: Options = {
  ...shared,
  entry: { cli: 'src/cli/index.ts' },
  clean: ['!*.js', '!*.d.ts', '!*.txt'],
  // Less to parse. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  noExternal: [/^(rxjs|zod|json5|entities|@exodus\/bytes)($|\/)/],
  esbuildPlugins: [
    inspectorPage,
    lazyLocales,
    wholeCore,
    notices('The turnstream command', 'cli/THIRD-PARTY-NOTICES.txt'),
  ],
  // Bundled CommonJS asks for Node's own modules with `require`.
  banner: {
    js: `import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);`,
  },
  esbuildOptions(options) {
    options.chunkNames = 'cli/[name]-[hash]';
    // Picks the ES modules of rxjs over its CommonJS, which cannot be split or shaken.
    options.alias = { rxjs: './node_modules/rxjs/dist/esm' };
  },
};

export default defineConfig([library, command]);
