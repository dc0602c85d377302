import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Logger } from '../../operators/types.js';
import { messageOf } from '../errors/errors.js';
import { channelProblems } from '../gateway/chats/open.js';
import { createGateway } from '../gateway/create-gateway.js';
import { closeServers, startServers } from '../mcp/connect.js';
import { setupApart } from '../openclaw/host/host.js';
import { missedTools } from '../hooks/missed-tools.js';
import { matcherCheck, missedIn } from '../openclaw/host/matchers.js';
import { needsOf } from '../openclaw/import/needs.js';
import { discover } from '../openclaw/loader/discover.js';
import { describeFailure, wayOut } from '../openclaw/loader/plugin-set.js';
import { reportPlugins } from '../openclaw/loader/report.js';
import { BUILT_IN } from '../openclaw/loader/select.js';
import { INBOX_FILE, openSqlite, refuseCopied } from '../storage/sqlite/index.js';
import { chooseModel } from './agent/choose-model.js';
import { agentsFrom } from './agent/profiles.js';
import { agentIdsIn } from './config/agents.js';
import { loadConfig, type LoadedConfig } from './config/load.js';
import { FEATURES } from './features/all.js';
import { Features } from './features/feature.js';
import { serversOf } from './features/mcp.js';
import { listen } from './serve/listen.js';
import { routesOf } from './serve/serve.js';
import { isTaken, readToken, tokenFile } from './serve/state.js';

/** What a check has found so far, each thing once. */
class Findings {
  /** What would stop `serve`. */
  readonly problems = new Set<string>();
  /** What `serve` would start with. */
  readonly warnings = new Set<string>();
  readonly warn = (message: string): void => void this.warnings.add(message);
  readonly logger: Logger = { warn: this.warn, error: this.warn };

  /** Each line of what `step` throws is a problem, unless it is indented to go on from the last. */
  async attempt<Value>(step: () => Value | Promise<Value>, prefix = ''): Promise<Value | undefined> {
    try {
      return await step();
    } catch (error) {
      for (const line of messageOf(error).split(/\n(?! )/)) this.problems.add(prefix + line.replace(/\n +/g, '\n'));
      return undefined;
    }
  }
}

async function mcpTools(loaded: LoadedConfig, { logger }: Findings): Promise<string[]> {
  const servers = await startServers(serversOf(loaded), logger);
  const names = servers.flatMap((server) => server.tools().map(({ name }) => name));
  await closeServers(servers);
  return names;
}

/** Loads the plugins, and compares the tools that they guard with those on offer. */
async function checkPlugins(loaded: LoadedConfig, found: Findings): Promise<void> {
  const { plugins, warnings } = await reportPlugins(loaded);
  warnings.forEach(found.warn);
  for (const { id, source, status, reason, optional, shadow, problems, services } of plugins) {
    const failure = describeFailure({ id, source, shadow, failure: reason });
    if (status === 'failed' && optional) found.warn(failure);
    else if (status === 'failed') found.problems.add(`${failure}\n${wayOut(id)}`);
    for (const { level, message } of problems) if (level === 'warning') found.warn(`Plugin ${id}: ${message}`);
    if (services.length > 0) found.warn(`Plugin ${id}: Only serve starts its services, so they were not tried`);
  }
  const ofServers = await found.attempt(() => mcpTools(loaded, found));
  const offered = ['sessions_spawn', ...plugins.flatMap(({ tools }) => tools), ...(ofServers ?? [])];
  for (const { id, source, status, points } of plugins) {
    if (status === 'disabled' || source === BUILT_IN) continue;
    // A matcher that fits no tool has a warning of its own.
    const tools = [...offered, ...points.flatMap(({ matcher = [] }) => matcher)];
    const needs = discover(source, loaded.baseDir).flatMap((plugin) => needsOf(plugin, tools));
    for (const need of needs) found.warn(`Plugin ${id}: ${need}`);
  }
  const handlers = plugins.flatMap(({ points }) => points);
  for (const message of missedIn(handlers, offered)) found.problems.add(message);
  const optionalRules = handlers.flatMap((one) =>
    one.ifUnfired === 'warn' && one.expects ? { ...one, ifUnfired: undefined } : [],
  );
  for (const { message } of missedTools(optionalRules, offered)) found.warn(message);
  const others = handlers.filter((one) => missedIn([one], offered).length === 0);
  matcherCheck(others, found.warn)(offered.map((name) => ({ name })));
}

/** Stands for a bot where only its name matters. Nothing is posted to it. */
const NAME_ONLY = { url: 'http://unused.invalid' };

/** The gateway is the judge of its routes. This one is never started, and has an inbox that is thrown away. */
async function checkRoutes(loaded: LoadedConfig, found: Findings): Promise<void> {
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

/** Throws unless the path can be written, or made. `key` is where the config has it. */
function checkWritable(key: string, path: string, kind: 'file' | 'folder'): void {
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const wanted = nearest === path ? kind : 'folder';
  try {
    if (statSync(nearest).isDirectory() !== (wanted === 'folder')) throw new Error(`${nearest} is not a ${wanted}`);
    accessSync(nearest, constants.W_OK);
  } catch (cause) {
    throw new Error(`${key}: ${path} cannot be written: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a gateway has the inbox. Throws if none could open it. */
async function isInUse(file: string): Promise<boolean> {
  refuseCopied(file);
  if (!existsSync(file)) return false;
  const { Database } = await import('../storage/sqlite/database.js');
  try {
    new Database(file, { upgrade: false }).close();
    return false;
  } catch (error) {
    if (isTaken(error)) return true;
    throw error;
  }
}

/** The state folder and the database. Neither is made or upgraded. */
async function checkState({ config, stateDir }: LoadedConfig, found: Findings): Promise<{ inUse: boolean }> {
  const { databaseUrl, gateway } = config;
  const keepsToken = gateway?.token === undefined;
  const hasToken = existsSync(tokenFile(stateDir));
  if (keepsToken && hasToken) await found.attempt(() => readToken(tokenFile(stateDir)));
  if (databaseUrl === undefined || (keepsToken && !hasToken))
    await found.attempt(() => checkWritable('stateDir', stateDir, 'folder'));
  if (databaseUrl === undefined)
    return { inUse: (await found.attempt(() => isInUse(join(stateDir, INBOX_FILE)))) ?? false };
  await found.attempt(async () => (await import('../storage/postgres/connect.js')).tryDatabase(databaseUrl));
  return { inUse: false };
}

/** The features whose opening only reads. */
const READ_ONLY = FEATURES.filter(({ name }) => ['recording', 'workspace', 'directory-hooks'].includes(name));

async function checkFeatures(loaded: LoadedConfig, found: Findings): Promise<void> {
  const setup = { ...loaded, ...setupApart(found.logger) };
  for (const kind of READ_ONLY) {
    const features = new Features([kind], setup);
    await found.attempt(() => features.open());
    await features.close();
  }
}

async function checkPort({ config }: LoadedConfig): Promise<void> {
  const { host, port } = config.gateway ?? {};
  const listener = await listen(() => Promise.resolve(new Response(null, { status: 503 })), host, port);
  await listener.close();
}

async function checkLoaded(loaded: LoadedConfig, found: Findings): Promise<void> {
  const { config, configFile, baseDir } = loaded;
  if (!existsSync(configFile)) found.warn(`There is no ${configFile}, so the defaults were checked`);
  else if (config.model === undefined) found.warn(`${configFile}: No model is set, so the demo model answers`);
  await found.attempt(() => chooseModel(loaded, undefined, found.logger));
  await found.attempt(() => agentsFrom(loaded, undefined));
  await checkFeatures(loaded, found);
  await found.attempt(() => checkPlugins(loaded, found));
  await checkRoutes(loaded, found);
  const logFile = config.log?.file;
  if (logFile !== undefined) await found.attempt(() => checkWritable('log.file', resolve(baseDir, logFile), 'file'));
  const { inUse } = await checkState(loaded, found);
  // A config is checked before a reload too, and then the port is the gateway's own.
  if (inUse) found.warn(`A gateway is using ${loaded.stateDir}. It can reload this config, and a second cannot start`);
  else await found.attempt(() => checkPort(loaded));
}

/** Goes through the start of `serve`, past each failure. It stores nothing, and starts no service or turn. */
export async function checkServe(configFile?: string): Promise<{ problems: string[]; warnings: string[] }> {
  const found = new Findings();
  const loaded = await found.attempt(() => loadConfig(configFile));
  if (loaded) await checkLoaded(loaded, found);
  else found.warn('The rest is checked once the config can be read');
  return { problems: [...found.problems], warnings: [...found.warnings] };
}
