import type { Logger } from '../../../operators/types.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { Params } from '../../messages/messages.js';
import type { PluginApi } from '../../hooks/plugin.js';
import type { SystemEvents } from '../../sessions/system-events.js';
import type { Activity } from './activity.js';
import type { HookPolicy, OnErrorSetting, RunCommand } from './types.js';

/** What all the plugins of one config share. Whatever needs files or a heavy library is handed in. */
export interface Host {
  readonly hooks: Hooks;
  readonly logger: Logger;
  readonly systemEvents: SystemEvents;
  readonly activity: Activity;
  readonly version: string;
  /** The whole config, as OpenClaw's plugins read it. */
  readonly config: Params;
  readonly stateDir: string;
  /** With no agent named, the main one's. */
  readonly workspaceDir: (agentId?: string) => string;
  readonly defaultModel?: { readonly provider: string; readonly model: string };
  /** False where the config switches `type:action` events off. */
  readonly internalEvents: boolean;
  /** The session's transcript, where that is a file. */
  readonly sessionFile: (sessionKey: string) => string | undefined;
  readonly resolvePath: (path: string, from: string) => string;
  readonly runCommandWithTimeout: RunCommand;
}

/** One plugin, and what the operator says of it. */
export interface PluginSpec {
  readonly id: string;
  readonly name?: string;
  readonly version?: string;
  readonly description?: string;
  readonly source: string;
  readonly rootDir: string;
  readonly policy: HookPolicy;
  /** The agent may start without it, or without some of its handlers. */
  readonly optional?: boolean;
  readonly onError?: OnErrorSetting;
  readonly optionalTools?: readonly string[];
  /** Its routes may do without the operator's token. */
  readonly openRoutes?: boolean;
}

/** What each member of a plugin's api is made from. */
export interface Registering extends PluginSpec {
  readonly host: Host;
  readonly core: PluginApi;
  readonly warn: (message: string) => void;
  /** Stops the start, unless the plugin is optional. It does not throw, since plugins catch what their calls throw. */
  readonly fault: (message: string) => void;
  readonly inert: (message: string) => void;
}
