import type { Config } from '../config/schema.js';
import { Agents } from './agents.js';
import { channelsFrom } from './channels.js';
import { directoryHooksFrom } from './directory-hooks.js';
import { gatewayFrom, heartbeatFrom, idleResetFrom } from './gateway.js';
import { mcpFrom, type ToolRule } from './mcp.js';
import { Models } from './models.js';
import { pluginsFrom } from './plugins.js';
import { isRecord } from '../../openclaw/import/read.js';
import type { Source } from '../../openclaw/import/source.js';
import { webhooksFrom } from './webhooks.js';

/** Where it means something to be empty: a list of what is allowed, an agent, and whatever a plugin or a hook is given. */
const KEPT =
  /^(agents\.[^.]+|.*(toolsAllow|allowFrom|owners|allowed\w+)|plugins\.entries\..*\.config|hooks\.internal\.entries\..*)$/;

/** Without the keys that say nothing. */
function tidied(value: unknown, path = ''): unknown {
  if (value === undefined) return undefined;
  const isKept = KEPT.test(path);
  if (Array.isArray(value))
    return value.length > 0 || isKept ? value.map((item: unknown) => tidied(item, `${path}[]`) ?? item) : undefined;
  if (!isRecord(value) || (isKept && !path.startsWith('agents.'))) return value;
  const members = Object.entries(value).map(([key, member]) => [key, tidied(member, path ? `${path}.${key}` : key)]);
  const left = members.filter(([, member]) => member !== undefined);
  return left.length > 0 || isKept ? Object.fromEntries(left) : undefined;
}

/** Our config for an installation of OpenClaw. What it does not take, the source keeps account of. */
export async function convert(source: Source): Promise<Config> {
  const models = new Models(source);
  const agents = new Agents(source);
  const ofAgents = agents.convert(models);
  const channels = channelsFrom(source, agents);
  const { servers, rules } = mcpFrom(source);
  const denied = agents.denied();
  const denials: ToolRule[] = denied.length > 0 ? [{ tool: denied, action: 'deny' }] : [];
  const plugins = pluginsFrom(source, ofAgents.workspace, [...denials, ...rules]);
  const webhooks = await webhooksFrom(source, { agents, models, channels });
  const config: Config = {
    ...ofAgents,
    idleResetMs: idleResetFrom(source),
    channels,
    heartbeat: heartbeatFrom(source, channels),
    mcpServers: servers,
    plugins,
    hooks: { ...webhooks, internal: directoryHooksFrom(source, { ...ofAgents, plugins }) },
    gateway: gatewayFrom(source, webhooks?.token),
  };
  return tidied(config) ?? {};
}
