import type { Logger } from '../../../operators/types.js';
import type { Agent } from '../../agent/create-agent.js';
import type { Mount } from '../../gateway/http/mount.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import type { Counters } from '../../sessions/counters.js';
import type { SystemEvents } from '../../sessions/system-events.js';
import type { LoadedConfig } from '../config/load.js';

/** What each part of the command is set up with. */
export interface Setup extends LoadedConfig {
  readonly hooks: Hooks;
  readonly logger: Logger;
  /** The command is `serve`. */
  readonly serving?: boolean;
  readonly systemEvents: SystemEvents;
  /** Aborts a session's running turn. */
  readonly abort?: (sessionKey: string) => unknown;
  /** Set where gateways share a database. Otherwise counts are kept in the state folder. */
  readonly counters?: Counters;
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
