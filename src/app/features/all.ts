import type { FeatureKind } from './feature.js';

/** In order of opening. The watchers come first, so that they see a plugin's first turn and close after its last. */
export const FEATURES: readonly FeatureKind[] = [
  {
    name: 'taps',
    section: ({ log, telemetry }, serving) => (log ?? telemetry ?? serving) && { log, telemetry },
    load: () => import('./taps/feature.js'),
  },
  { name: 'recording', section: ({ recording }) => recording, load: () => import('./recording.js') },
  {
    name: 'inspector',
    section: ({ inspector }, serving) => serving && { inspector },
    load: () => import('./inspector.js'),
  },
  {
    name: 'workspace',
    section: (config) => config.workspace ?? Object.values(config.agents ?? {}).find((agent) => agent.workspace),
    load: () => import('./workspace.js'),
  },
  { name: 'plugins', section: ({ plugins }) => plugins, load: () => import('./plugins.js') },
  {
    name: 'directory-hooks',
    section: ({ hooks, plugins }) => hooks?.internal ?? plugins,
    load: () => import('./directory-hooks.js'),
  },
  { name: 'mcp', section: ({ mcpServers }) => mcpServers, load: () => import('./mcp.js') },
];
