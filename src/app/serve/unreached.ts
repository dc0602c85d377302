import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Unreached } from '../../gateway/upkeep/forget.js';
import { discover } from '../../openclaw/directory-hooks/discover.js';
import { auditFile } from '../../openclaw/loader/built-in.js';
import { BUILT_IN, select } from '../../openclaw/loader/select.js';
import { sessionsDir } from '../../storage/jsonl/folder.js';
import type { LoadedConfig } from '../config/load.js';

type Places = (readonly [kind: string, where: string | false | undefined])[];

const named = (label: string, names: readonly string[]): string | false =>
  names.length > 0 && `${label} ${names.join(', ')}`;

function ofPlugins(loaded: LoadedConfig): Places {
  const plugins = select(loaded).filter(({ disabled }) => !disabled);
  const audit = plugins.find(({ id, source }) => id === 'audit' && source === BUILT_IN);
  const others = plugins.filter(({ source }) => source !== BUILT_IN).map(({ id }) => id);
  return [
    ['audit', audit && auditFile(loaded, audit.entry.config?.file)],
    ['plugins', named('what these plugins store:', others)],
  ];
}

function ofHooks(loaded: LoadedConfig): Places {
  const hooks = discover(loaded).hooks.filter(({ enabled, source }) => enabled && source !== 'bundled');
  const names = hooks.map(({ manifest }) => manifest.name);
  return [['hooks', named('what these directory hooks store:', names)]];
}

function placesOf(loaded: LoadedConfig): Places {
  const { config, baseDir, stateDir } = loaded;
  const { log, telemetry, mcpServers = {}, channels = {}, databaseUrl } = config;
  return [
    ['log', log?.file ? resolve(baseDir, log.file) : "wherever the gateway's stderr is kept"],
    // Not its URL, which may hold a secret.
    ['telemetry', telemetry && 'the collector at telemetry.otlpEndpoint'],
    ...ofPlugins(loaded),
    ...ofHooks(loaded),
    ['mcp', named('what these MCP servers store:', Object.keys(mcpServers))],
    ['channels', named('what was posted to these channels:', Object.keys(channels))],
    // `run` and `chat` write there whatever the database, and `copy-state` leaves it as it was.
    ['state_folder', databaseUrl !== undefined && existsSync(sessionsDir(loaded)) && stateDir],
  ];
}

/** What these configs switch on that may hold a session's data, and that forgetting leaves alone. */
export function unreachedBy(...configs: readonly LoadedConfig[]): Unreached[] {
  const places = [...new Set(configs)].flatMap(placesOf).flatMap(([kind, where]) => (where ? { kind, where } : []));
  return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()];
}
