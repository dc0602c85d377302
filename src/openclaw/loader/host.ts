import { existsSync } from 'node:fs';
import { join } from 'node:path';
import own from '../../../package.json' with { type: 'json' };
import type { Setup } from '../../app/features/feature.js';
import { copy } from '../../hooks/copy.js';
import { resolvePath } from '../../storage/files.js';
import { nameFor } from '../../storage/jsonl/folder.js';
import type { Activity } from '../host/activity.js';
import type { Host } from '../host/host.js';
import { workspaceDirOf } from '../workspace/dir.js';
import { runCommandWithTimeout } from './run-command.js';

export function hostFor(setup: Setup, activity: Activity): Host {
  const { hooks, logger, systemEvents, stateDir } = setup;
  const config = copy(setup.config);
  const [provider = '', ...model] = config.model?.split('/') ?? [];
  const internalEvents = config.hooks?.internal?.enabled !== false;
  return {
    hooks,
    logger,
    systemEvents,
    activity,
    version: own.version,
    stateDir,
    workspaceDir: (agentId) => workspaceDirOf(setup, agentId),
    defaultModel: model.length > 0 ? { provider, model: model.join('/') } : undefined,
    internalEvents,
    sessionFile(sessionKey) {
      const file = join(stateDir, 'sessions', `${nameFor(sessionKey)}.jsonl`);
      return existsSync(file) ? file : undefined;
    },
    resolvePath,
    runCommandWithTimeout,
    // The same settings again, where OpenClaw's config has them.
    config: {
      ...config,
      hooks: { ...config.hooks, internal: { ...config.hooks?.internal, enabled: internalEvents } },
      models: { providers: config.providers ?? {} },
      agents: { defaults: { workspace: workspaceDirOf(setup), model: { primary: config.model } } },
    },
  };
}
