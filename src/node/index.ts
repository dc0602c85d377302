export { fileCounters } from './built-ins/file-counters.js';
export { jsonlFile } from './built-ins/jsonl-file.js';
export { readMarkdown } from './built-ins/read-markdown.js';
export { eraseOnForget } from './erase/places.js';
export { createInspector } from './inspector/create-inspector.js';
export { jsonlStore } from './jsonl-store.js';
export { connectMcp } from './mcp/connect.js';
export { loadPlugins } from './plugins/load-plugins.js';
export { openPostgres } from './postgres/index.js';
export { openSqlite } from './sqlite/index.js';
export { transformLoader } from './transforms.js';

// Types that the signatures above mention.
export type { InspectorOptions } from '../inspector/journal.js';
export type { SessionFiles } from './erase/places.js';
export type { Inspector } from './inspector/create-inspector.js';
export type { JsonlStoreOptions } from './jsonl-store.js';
export type { McpServerOptions } from './mcp/config.js';
export type { McpTools } from './mcp/connect.js';
export type { PluginsConfig } from './plugins/config.js';
export type { LoadedPlugins } from './plugins/load-plugins.js';
export type { PostgresOptions } from './postgres/index.js';
