import { defineConfig } from 'tsup';
import { pageFiles } from './src/node/inspector/page-files.js';

export default defineConfig({
  entry: {
    index: 'src/index.ts',
    operators: 'operators/index.ts',
    testing: 'src/testing/index.ts',
    'ai-sdk': 'src/ai-sdk/index.ts',
    plugins: 'src/plugins/index.ts',
    gateway: 'src/gateway/index.ts',
    taps: 'src/taps/index.ts',
    node: 'src/node/index.ts',
    cli: 'src/cli/index.ts',
  },
  format: 'esm',
  target: 'es2022',
  clean: true,
  removeNodeProtocol: false,
  esbuildPlugins: [
    {
      // The module that builds the inspector's page is replaced by the page that it builds.
      name: 'inspector-page',
      setup: (build) =>
        build.onLoad({ filter: /inspector[\\/]page-files\.ts$/ }, async () => ({
          contents: `export const pageFiles = async () => (${JSON.stringify(await pageFiles())});`,
        })),
    },
  ],
  // tsup's types build sets an option that TypeScript 6 deprecates.
  dts: { compilerOptions: { ignoreDeprecations: '6.0' } },
});
