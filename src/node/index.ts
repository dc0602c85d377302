export { jsonlStore } from './jsonl-store.js';
export type { PluginsConfig } from './plugins/config.js';
export { loadPlugins, type LoadedPlugins } from './plugins/load-plugins.js';
export { transformLoader } from './transforms.js';
