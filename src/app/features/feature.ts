import type { Agent } from '../../agent/create-agent.js';
import type { Mount } from '../../gateway/http/mount.js';
import type { HostSetup } from '../../openclaw/host/host.js';
import type { LoadedConfig } from '../config/load.js';

/** What each feature is set up with. */
export interface Setup extends LoadedConfig, Omit<HostSetup, 'config'> {
  /** The command is `serve`. */
  readonly serving?: boolean;
}

/** A part of the command that the config switches on: plugins, directory hooks, MCP servers, taps, the inspector. */
export interface Feature {
  /** Called once the agent exists, before its first message. */
  start?(agent: Agent): void | Promise<void>;
  /** Gets the new config ready, or throws. What it gives swaps it in, at once; `discard` gives it up instead. */
  prepareReload?(setup: Setup): Promise<{ commit(): void | Promise<void>; discard(): void | Promise<void> }>;
  /** Called after the agent has closed, in reverse order of opening. */
  close?(): void | Promise<void>;
  /** Routes for `serve`. They are read after `start`. */
  readonly mounts?: readonly Mount[];
}

/** Registers the part's handlers and tools. What it throws stops the start. */
export type OpenFeature = (setup: Setup) => Feature | Promise<Feature>;
