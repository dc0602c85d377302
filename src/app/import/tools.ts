import { narrow } from '../../hooks/names.js';
import { serverName } from './mcp.js';
import { pluginIdsIn } from './plugins.js';
import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';

/** Those of OpenClaw's groups whose tools a plugin or an MCP server may offer here. */
const GROUPS = new Map([
  ['group:runtime', ['exec', 'process', 'code_execution']],
  ['group:fs', ['read', 'write', 'edit', 'apply_patch']],
  ['group:sessions', ['sessions_spawn']],
  ['group:memory', ['memory_search', 'memory_get']],
  ['group:web', ['web_search', 'x_search', 'web_fetch']],
  ['group:messaging', ['message']],
  ['bash', ['exec']],
]);

/** A list of tools, with its groups spelt out. */
export function toolNames(source: Source, list: Section): string[] | undefined {
  if (list.items.length === 0) return void list.texts();
  const { root } = source;
  const pluginIds = pluginIdsIn(source);
  const names = list.items.flatMap((item) => {
    const name = item.text()?.toLowerCase() ?? '';
    if (/[^\w*.:-]/.test(name)) {
      item.leave('No tool has such a name');
      return [];
    }
    if (name === 'bundle-mcp') return root.at('mcp', 'servers').members.map(([id]) => `${serverName(id)}__*`);
    const isGroup = name.startsWith('group:') || pluginIds.includes(name);
    if (isGroup && !GROUPS.has(name)) item.leave('It stands for several tools. Name each of them in the new config');
    return GROUPS.get(name) ?? (name && !name.startsWith('group:') ? name : []);
  });
  return [...new Set(names)];
}

/** What both the top-level list and the agent's own allow. `tools` is that agent's section. */
export function allowedTools(source: Source, tools: Section): string[] | undefined {
  const [shared, own] = [source.root.at('tools'), tools].map((section) => toolNames(source, section.at('allow')));
  return own ? [...narrow(shared, own)] : shared;
}
