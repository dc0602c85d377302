const ADAPTERS = 'src/(ai-sdk|plugins|gateway|taps|inspector|testing)/';

/** Each layer may import only those before it. */
const LAYERS = ['operators/', 'src/hooks/', 'src/sessions/', 'src/agent/', ADAPTERS, 'src/node/', 'src/cli/'];

const PORTABLE = '^(operators/|src/(hooks|sessions|agent|testing)/|src/index\\.ts)';

module.exports = {
  forbidden: [
    ...LAYERS.slice(0, -1).map((layer, at) => ({
      name: 'imports-run-one-way',
      severity: 'error',
      from: { path: `^${layer}` },
      to: { path: LAYERS.slice(at + 1).map((later) => `^${later}`) },
    })),
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only', 'type-import'] } },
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
      from: { path: PORTABLE },
      to: { pathNot: [PORTABLE, '^node_modules/(rxjs|zod)/'], dependencyTypesNot: ['type-only'] },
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
