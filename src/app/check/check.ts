import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setupApart } from '../../openclaw/host/host.js';
import { chooseModel } from '../agent/choose-model.js';
import { agentsFrom } from '../agent/profiles.js';
import { loadConfig, type LoadedConfig } from '../config/load.js';
import { Parts } from '../features/parts.js';
import { DEFAULT_HOST, DEFAULT_PORT, listen } from '../serve/listen.js';
import { Findings } from './findings.js';
import { checkPlugins } from './plugins.js';
import { checkRoutes } from './routes.js';
import { checkState, checkWritable } from './state.js';

/** The parts whose opening only reads. */
const PARTS = ['recording', 'workspace', 'directory-hooks'] as const;

async function checkParts(loaded: LoadedConfig, found: Findings): Promise<void> {
  const setup = { ...loaded, ...setupApart(found.logger) };
  for (const name of PARTS) {
    const parts = new Parts(setup, { serving: true, only: [name] });
    await found.attempt(() => parts.open());
    await parts.close();
  }
}

async function checkPort({ config }: LoadedConfig): Promise<void> {
  const { host = DEFAULT_HOST, port = DEFAULT_PORT } = config.gateway ?? {};
  const listener = await listen(() => Promise.resolve(new Response(null, { status: 503 })), host, port);
  await listener.close();
}

async function checkLoaded(loaded: LoadedConfig, found: Findings): Promise<void> {
  const { config, configFile, baseDir } = loaded;
  if (!existsSync(configFile)) found.warn(`There is no ${configFile}, so the defaults were checked`);
  else if (config.model === undefined) found.warn(`${configFile}: No model is set, so the demo model answers`);
  await found.attempt(() => chooseModel(loaded, undefined, found.logger));
  await found.attempt(() => agentsFrom(loaded, undefined));
  await checkParts(loaded, found);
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
