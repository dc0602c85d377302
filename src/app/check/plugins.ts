import { matcherCheck, missedTools, toolGuards } from '../../openclaw/host/matchers.js';
import type { LoadedConfig } from '../config/load.js';
import { closeServers, startServers } from '../../mcp/connect.js';
import { serversOf } from '../features/mcp.js';
import { describeFailure, wayOut } from '../../openclaw/loader/plugin-set.js';
import { reportPlugins } from '../../openclaw/loader/report.js';
import type { Findings } from './findings.js';

async function mcpTools(loaded: LoadedConfig, { logger }: Findings): Promise<string[]> {
  const servers = await startServers(serversOf(loaded), logger);
  const names = servers.flatMap((server) => Object.keys(server.tools()));
  await closeServers(servers);
  return names;
}

/** Loads the plugins, and compares the tools that they guard with those on offer. */
export async function checkPlugins(loaded: LoadedConfig, found: Findings): Promise<void> {
  const { plugins, warnings } = await reportPlugins(loaded);
  warnings.forEach(found.warn);
  for (const { id, source, status, reason, optional, problems, services } of plugins) {
    const failure = describeFailure({ id, source, failure: reason });
    if (status === 'failed' && optional) found.warn(failure);
    else if (status === 'failed') found.problems.add(`${failure}\n${wayOut(id)}`);
    for (const { level, message } of problems) if (level === 'warning') found.warn(`Plugin ${id}: ${message}`);
    if (services.length > 0) found.warn(`Plugin ${id}: Only serve starts its services, so they were not tried`);
  }
  const ofServers = await found.attempt(() => mcpTools(loaded, found));
  const offered = ['sessions_spawn', ...plugins.flatMap(({ tools }) => tools), ...(ofServers ?? [])];
  const handlers = plugins.flatMap(({ points }) => points);
  const guards = toolGuards(handlers, (id) => loaded.config.plugins?.entries?.[id]?.optional);
  for (const { message } of missedTools(guards, offered)) found.problems.add(message);
  const others = handlers.filter((one) => !guards.includes(one) || missedTools([one], offered).length === 0);
  matcherCheck(others, found.warn)(offered.map((name) => ({ name })));
}
