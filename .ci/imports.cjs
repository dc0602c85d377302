const ADAPTERS = 'src/(ai-sdk|plugins|gateway|ui|taps|inspector|replay|testing)/';

/** Each layer may import only those before it. */
const LAYERS = [
  'operators/',
  'src/messages/',
  'src/hooks/',
  'src/sessions/',
  ...['turn', 'effects', 'run', 'stages', 'scheduling', 'subagents'].map((folder) => `src/agent/${folder}/`),
  'src/agent/[^/]+$',
  'src/http/',
  ADAPTERS,
  'src/app/',
  'src/cli/',
];

const PORTABLE = '^(operators/|src/(messages|hooks|sessions|agent|http|ui|replay|testing)/|src/index\\.ts)';

const DECODER = '^src/http/decode-text\\.ts';

module.exports = {
  forbidden: [
    ...LAYERS.slice(0, -1).map((layer, at) => ({
      name: 'imports-run-one-way',
      severity: 'error',
      from: { path: `^${layer}` },
      to: { path: LAYERS.slice(at + 1).map((later) => `^${later}`) },
    })),
    { name: 'no-cycles-not-even-of-types', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'production-code-imports-no-test-kit',
      severity: 'error',
      from: { pathNot: '^src/testing/' },
      to: { path: '^src/testing/' },
    },
    {
      name: 'operators-import-only-rxjs',
      severity: 'error',
      from: { path: '^operators/' },
      to: { pathNot: '^(operators/|node_modules/rxjs/)' },
    },
    {
      name: 'the-core-loads-only-rxjs-and-zod',
      severity: 'error',
      from: { path: PORTABLE, pathNot: DECODER },
      to: { pathNot: [PORTABLE, '^node_modules/(rxjs|zod)/'], dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'the-root-entry-loads-no-decoder',
      severity: 'error',
      from: { path: '^src/index\\.ts' },
      to: { path: DECODER, reachable: true },
    },
    {
      name: 'bytes-are-decoded-in-one-place',
      severity: 'error',
      from: { pathNot: DECODER },
      to: { path: 'node_modules/@exodus/bytes/' },
    },
    {
      name: 'files-and-processes-belong-to-node',
      severity: 'error',
      from: { path: `^${ADAPTERS}` },
      to: { dependencyTypes: ['core'], path: '^(node:)?(fs|child_process|net|http)' },
    },
    { name: 'every-import-resolves', severity: 'error', from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
};
