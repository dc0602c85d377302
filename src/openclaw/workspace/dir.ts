import type { LoadedConfig } from '../../app/config/load.js';
import { resolvePath } from '../../storage/files.js';

/** The workspace that the config gives an agent: its own, or else the top-level one. */
export function workspaceOf({ config, baseDir }: LoadedConfig, agentId = ''): string | undefined {
  const path = config.agents?.[agentId]?.workspace ?? config.workspace;
  return path === undefined ? undefined : resolvePath(path, baseDir);
}

/** What plugins and hooks are told. Without a workspace it is the config's folder. */
export const workspaceDirOf = (loaded: LoadedConfig, agentId?: string): string =>
  workspaceOf(loaded, agentId) ?? loaded.baseDir;
