import { Socket } from 'node:net';
import { STDIO_DEFAULT_MAX_BUFFER_SIZE } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { loadConfig } from '../app/config/load.js';
import { openProxy, type ProxyFlags } from '../app/mcp-proxy.js';
import { outliveStrayErrors, stderrLogger } from '../app/process-log.js';
import { osUser } from './approvals.js';
import { exactLines } from './exact-lines.js';
import { PROTOCOL_FD, STOP_SIGNALS } from './run-apart.js';

export interface McpFlags extends Omit<ProxyFlags, 'user'> {
  readonly config?: string;
  readonly apart?: boolean;
}

/** Serves one client, until it hangs up. */
export async function mcp(flags: McpFlags): Promise<void> {
  outliveStrayErrors(stderrLogger);
  const socket = new Socket({ fd: PROTOCOL_FD });
  const stopped = new Promise((stop) => {
    socket.on('close', stop);
    for (const signal of STOP_SIGNALS) process.on(signal, stop);
  });
  const loaded = await loadConfig(flags.config);
  const lines = exactLines(STDIO_DEFAULT_MAX_BUFFER_SIZE);
  const proxy = await openProxy(loaded, { ...flags, user: osUser() }, new StdioServerTransport(lines, socket));
  socket.pipe(lines);
  await Promise.race([stopped, proxy.ended]);
  await proxy.close();
  // A plugin's timer would hold the process.
  process.stderr.write('', () => process.exit());
}
