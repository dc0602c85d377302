import { fitsAny } from '../../hooks/names.js';
import type { McpServerOptions } from '../../mcp/config.js';
import { offeredName } from '../../mcp/convert.js';
import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';
import { literal } from '../../openclaw/import/variables.js';

export interface ToolRule {
  readonly tool: readonly string[];
  readonly action: 'allow' | 'deny';
}

/** What OpenClaw puts before a server's tools, so that lists and guards still name them. */
export const serverName = (id: string): string => id.replace(/[^\w-]/g, '-').replace(/^(?![a-z])/i, 'mcp-');

function serverFrom(source: Source, name: string, section: Section): McpServerOptions | undefined {
  if (section.at('enabled').flag() === false) return section.leave('It is switched off');
  const transport = section.at('transport').text() ?? section.at('type').text();
  if (transport === 'sse') return section.leave('The older SSE transport is not supported');
  if (section.at('auth').text() === 'oauth') return section.leave('OAuth is not supported');
  const deadlines = {
    timeoutMs: section.at('requestTimeoutMs').count(),
    startTimeoutMs: section.at('connectionTimeoutMs').count(),
  };
  const command = section.at('command').text();
  if (command) {
    const cwd = literal(source.path(section.at('cwd').text() ?? '.'));
    return {
      command,
      args: section.at('args').texts(),
      env: source.secrets(section.at('env'), name),
      cwd,
      ...deadlines,
    };
  }
  const url = section.at('url').text();
  if (!url) return section.leave('It has no command and no url');
  if (!transport) source.toDo.push(`See that mcpServers.${name} speaks streamable HTTP. OpenClaw reached it over SSE`);
  return { url, headers: source.secrets(section.at('headers'), name), ...deadlines };
}

function rulesFrom(name: string, filter: Section): ToolRule[] {
  const [excluded, included] = ['exclude', 'include'].map((key) =>
    filter
      .at(key)
      .texts()
      ?.map((tool) => (tool.includes('*') ? `${name}__${tool.replace(/[^\w*-]/g, '_')}` : offeredName(name, tool))),
  );
  const rules: ToolRule[] = excluded?.length ? [{ tool: excluded, action: 'deny' }] : [];
  if (included?.length) rules.push({ tool: included, action: 'allow' }, { tool: [`${name}__*`], action: 'deny' });
  return rules;
}

/** The config of `tool-policy` for these rules, less what it would refuse as never reached. Undefined if none denies. */
export function policyOf(given: readonly ToolRule[]): { rules: ToolRule[]; default?: 'allow' } | undefined {
  const rules: ToolRule[] = [];
  for (const { tool, action } of given) {
    const reached = tool.filter((name) => !rules.some((earlier) => fitsAny(name, earlier.tool)));
    if (reached.length > 0) rules.push({ tool: reached, action });
  }
  if (!rules.some(({ action }) => action === 'deny')) return undefined;
  return rules.some(({ action }) => action === 'allow') ? { rules, default: 'allow' } : { rules };
}

/** The servers, and rules for `tool-policy` that do what their filters did. */
export function mcpFrom(source: Source): { servers: Record<string, McpServerOptions>; rules: ToolRule[] } {
  const servers = new Map<string, McpServerOptions>();
  const rules: ToolRule[] = [];
  for (const [id, section] of source.root.at('mcp', 'servers').members) {
    const name = serverName(id);
    const server = servers.has(name)
      ? section.leave(`Another server is named ${name}`)
      : serverFrom(source, name, section);
    if (!server) continue;
    servers.set(name, server);
    rules.push(...rulesFrom(name, section.at('toolFilter')));
  }
  return { servers: Object.fromEntries(servers), rules };
}
