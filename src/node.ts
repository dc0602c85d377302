export { fileCounters } from './storage/sqlite/counters.js';
export { jsonlFile } from './storage/jsonl-file.js';
export { readMarkdown } from './storage/read-markdown.js';
export { eraseOnForget } from './app/erase/places.js';
export { createInspector } from './inspector/create-inspector.js';
export { jsonlStore } from './storage/jsonl/store.js';
export { connectMcp } from './mcp/connect.js';
export { loadPlugins } from './app/load-plugins.js';
export { openPostgres } from './storage/postgres/index.js';
export { openSqlite } from './storage/sqlite/index.js';
export { transformLoader } from './app/transforms.js';

// Types that the signatures above mention.
export type { InspectorOptions } from './inspector/journal.js';
export type { SessionFiles } from './app/erase/places.js';
export type { Inspector } from './inspector/create-inspector.js';
export type { JsonlStoreOptions } from './storage/jsonl/store.js';
export type { McpServerOptions } from './mcp/config.js';
export type { McpTools } from './mcp/connect.js';
export type { PluginsConfig } from './openclaw/config.js';
export type { LoadedPlugins } from './app/load-plugins.js';
export type { PostgresOptions } from './storage/postgres/index.js';
