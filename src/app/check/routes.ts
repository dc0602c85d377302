import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { channelProblems } from '../../gateway/chats/open.js';
import { createGateway } from '../../gateway/create-gateway.js';
import { INBOX_FILE, openSqlite } from '../../storage/sqlite/index.js';
import { agentIdsIn } from '../config/agents.js';
import type { LoadedConfig } from '../config/load.js';
import { routesOf } from '../serve/serve.js';
import type { Findings } from './findings.js';

/** Stands for a bot where only its name matters. Nothing is posted to it. */
const NAME_ONLY = { url: 'http://unused.invalid' };

/** The gateway is the judge of its routes. This one is never started, and has an inbox that is thrown away. */
export async function checkRoutes(loaded: LoadedConfig, found: Findings): Promise<void> {
  const { config, configFile } = loaded;
  const { channels = {} } = config;
  const common = { logger: found.logger, agentIds: agentIdsIn(config) };
  for (const problem of await channelProblems(channels, common)) found.problems.add(`${configFile}: ${problem}`);

  const dir = await mkdtemp(join(tmpdir(), 'turnstream-check-'));
  const backend = await openSqlite(join(dir, INBOX_FILE));
  const named = Object.fromEntries(Object.keys(channels).map((name) => [name, NAME_ONLY]));
  const options = { ...routesOf(loaded), ...common, backend, channels: named, token: config.gateway?.token };
  // It stops at the first section that is wrong, so each is tried without the other.
  for (const without of [{ webhooks: undefined }, { heartbeat: undefined }]) {
    const gateway = await found.attempt(() => createGateway({ ...options, ...without }), `${configFile}: `);
    await gateway?.stop();
  }
  await backend.close();
  await rm(dir, { recursive: true });
}
