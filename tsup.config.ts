import { defineConfig } from 'tsup';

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
  // tsup's types build sets an option that TypeScript 6 deprecates.
  dts: { compilerOptions: { ignoreDeprecations: '6.0' } },
});
