import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { McpServerOptions } from '../../mcp/config.js';
import { closeServers, pluginFor, startServers } from '../../mcp/connect.js';
import type { Server } from '../../mcp/server.js';
import type { LoadedConfig } from '../config/load.js';
import type { OpenFeature } from './feature.js';

/** Programs run in the config file's folder, so that paths in `command` and `args` are relative to it. */
export const serversOf = ({ config, baseDir }: LoadedConfig): Record<string, McpServerOptions> =>
  Object.fromEntries(
    Object.entries(config.mcpServers ?? {}).map(([name, server]) => [
      name,
      server.url ? server : { ...server, cwd: resolve(baseDir, server.cwd ?? '.') },
    ]),
  );

const without = (servers: Server[], others: Server[]): Server[] => servers.filter((server) => !others.includes(server));

export const open: OpenFeature = async (setup) => {
  const { hooks, logger } = setup;
  let running = await startServers(serversOf(setup), logger);
  let unload = hooks.use(pluginFor(running));
  const unchanged = (name: string, options: McpServerOptions): Server | undefined =>
    running.find((server) => server.name === name && isDeepStrictEqual(server.options, options));

  return {
    async prepareReload(next) {
      const servers = await startServers(serversOf(next), logger, unchanged);
      return {
        commit() {
          const retired = without(running, servers);
          running = servers;
          unload = hooks.use(pluginFor(servers), { replace: unload });
          return closeServers(retired);
        },
        discard: () => closeServers(without(servers, running)),
      };
    },
    close() {
      unload();
      return closeServers(running);
    },
  };
};
