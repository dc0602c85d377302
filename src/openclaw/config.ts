// What this folder reads of a config, and the schemas of its own two sections.
import * as z from 'zod';
import type { GatewayRoutes } from '../gateway/options.js';
import { resolvePath } from '../storage/files.js';

const ids = z.array(z.string().min(1));
const timeoutMs = z.int().min(1).max(600_000);
/** OpenClaw's, for parts that do not exist here. They are accepted so that a config can be brought as it is. */
const unused = z.unknown().optional();

/** The operator's word on a handler that fails: for all the points that can say no, or point by point. */
const failing = z.enum(['skip', 'block']);
const onErrorSetting = z.union([failing, z.record(z.string(), failing)], {
  error: `Give "skip" or "block", or one of them for each point, as in { message_sending: "skip" }`,
});

const pluginConfig = z.record(z.string(), z.unknown());

export const pluginEntry = z.strictObject({
  /** `false` leaves the plugin out. */
  enabled: z.boolean().optional(),
  /** A mistake that would stop the start is only a warning, and whatever can still run of the plugin does. */
  optional: z.boolean().optional(),
  onError: onErrorSetting.optional(),
  /** Its settings, which it reads as `api.pluginConfig`. */
  config: pluginConfig.optional(),
  /** `true` only tries the plugin. With a `config`, a second copy tries those settings beside the one in force. */
  shadow: z
    .union([z.boolean(), z.strictObject({ config: pluginConfig })], {
      error: 'Give true to only try the plugin, or { config: { ... } } to try other settings beside those in force',
    })
    .optional(),
  /** Which of its optional tools to offer: names, or patterns such as `*`. */
  optionalTools: ids.optional(),
  /** Its routes may do without the operator's token. */
  openRoutes: z.boolean().optional(),
  /**
   * Without its permission, a handler that can veto or review stops the start. One that only watches is left out, with
   * a warning. Any other stops the start, unless you set the key to `false`.
   */
  hooks: z
    .strictObject({
      /**
       * Needed for `before_agent_reply`, `before_model_resolve`, `agent_turn_prepare`, `before_agent_start`,
       * `before_prompt_build`, `before_agent_run`, `before_model_call`, `before_agent_finalize`, `llm_input`,
       * `llm_output` and `agent_end`. Only built-in plugins have it by default.
       */
      allowConversationAccess: z.boolean().optional(),
      /**
       * `false` forbids `agent_turn_prepare`, `before_agent_start`, `before_prompt_build`, `before_model_call`,
       * `heartbeat_prompt_contribution` and the `agent:bootstrap` event.
       */
      allowPromptInjection: z.boolean().optional(),
      /** Runs a handler that was given to `registerHook` under a point's name. */
      forwardTypedHooks: z.boolean().optional(),
      /** Replaces the plugin's own deadlines. */
      timeoutMs: timeoutMs.optional(),
      /** The same by point, which wins over `timeoutMs`. */
      timeouts: z.record(z.string(), timeoutMs).optional(),
    })
    .optional(),
  apiKey: unused,
  env: unused,
  llm: unused,
  subagent: unused,
});

export const pluginsConfig = z.strictObject({
  /** `false` loads no plugin. */
  enabled: z.boolean().optional(),
  /** Only these ids are loaded. It covers built-in plugins too. */
  allow: ids.optional(),
  /** These ids are not loaded, whatever `allow` says. */
  deny: ids.optional(),
  load: z.strictObject({ paths: ids.optional() }).optional(),
  /** The only plugin of that `kind` to load. */
  slots: z.strictObject({ memory: z.string().optional(), contextEngine: z.string().optional() }).optional(),
  entries: z.record(z.string(), pluginEntry).optional(),
  installs: unused,
});

export type PluginsConfig = z.infer<typeof pluginsConfig>;
export type PluginEntry = z.infer<typeof pluginEntry>;
/** What the operator allows one plugin. */
export type HookPolicy = NonNullable<PluginEntry['hooks']>;

/**
 * A directory hook's entry. Any other key is the hook's own option. `onError` and `priority` are for a hook that names
 * a point. A plugin's hooks take `optional`, `onError` and `shadow: true` from the plugin's entry, unless their own has
 * them.
 */
export const hookEntry = z.looseObject({
  enabled: z.boolean().optional(),
  optional: z.boolean().optional(),
  shadow: z.boolean().optional(),
  onError: onErrorSetting.optional(),
  env: z.record(z.string(), z.string()).optional(),
  timeoutMs: z.int32().min(0).optional(),
  priority: z.number().optional(),
});

export const directoryHooksConfig = z.strictObject({
  enabled: z.boolean().optional(),
  entries: z.record(z.string(), hookEntry).optional(),
  load: z.strictObject({ extraDirs: z.array(z.string().min(1)).optional() }).optional(),
});

export type HookEntry = z.infer<typeof hookEntry>;

/** Plugins and hooks are handed the whole object, whatever other keys it has. */
export interface Settings extends Pick<GatewayRoutes, 'channels'> {
  readonly model?: string;
  readonly providers?: object;
  readonly workspace?: string;
  readonly agents?: Readonly<Record<string, { readonly workspace?: string }>>;
  readonly plugins?: PluginsConfig;
  readonly hooks?: { readonly internal?: z.infer<typeof directoryHooksConfig> };
}

/** A config, and the absolute paths of its folders. */
export interface Installation {
  readonly config: Settings;
  /** The config file's folder, which its paths are relative to. */
  readonly baseDir: string;
  /** It is made only when something is written. */
  readonly stateDir: string;
}

/** The workspace that the config gives an agent: its own, or else the top-level one. */
export function workspaceOf({ config, baseDir }: Installation, agentId = ''): string | undefined {
  const path = config.agents?.[agentId]?.workspace ?? config.workspace;
  return path === undefined ? undefined : resolvePath(path, baseDir);
}

/** What plugins and hooks are told. Without a workspace it is the config's folder. */
export const workspaceDirOf = (loaded: Installation, agentId?: string): string =>
  workspaceOf(loaded, agentId) ?? loaded.baseDir;
