import * as z from 'zod';
import type { Logger } from '../../operators/types.js';
import type { Agent } from '../agent/create-agent.js';
import type { Hooks } from '../hooks/create-hooks.js';
import { callback } from '../messages/options.js';
import type { Backend } from './queue/backend.js';
import { channelsConfig, type ChannelConfig, type ChatConfig } from './chats/channels/config.js';
import {
  heartbeatConfig,
  retentionConfig,
  workerConfig,
  type HeartbeatConfig,
  type RetentionConfig,
  type WorkerConfig,
} from './config.js';
import type { Unreached } from './upkeep/forget.js';
import type { Mount } from './http/mount.js';
import { webhooksConfig, type WebhooksConfig } from './webhooks/config.js';
import type { LoadTransform } from './webhooks/transform.js';

/** What a reload can change. */
export interface GatewayRoutes {
  /** The config file's `hooks`, without `internal`. */
  readonly webhooks?: WebhooksConfig;
  /** Webhooks' transforms need it. `transformLoader(baseDir)` from `turnstream/node` makes one. */
  readonly loadTransform?: LoadTransform;
  /**
   * Where replies go. A post to a URL is tried again after a network error, 15 s of silence, a 408, a 429 or a 5xx,
   * with pauses that double from 250 ms or follow `Retry-After`, within `limits.deliverMs`. A job's final reply gets
   * two more tries and then waits in the inbox, and other messages get seven. After a 401 or a 403 the job waits at
   * once. Any other answer, a redirect too, fails the run, and the reply stays in the transcript.
   *
   * Slack and Discord get a reply formatted as in a chat, or as plain text if they refuse that. Media addresses become
   * lines of text, and a last line says if the reply was cut short. A notice is literal text. In a chat, the notice of
   * a failed webhook or heartbeat starts with a line such as `Webhook: builds (/hooks/ci)`.
   */
  readonly channels?: Readonly<Record<string, ChannelConfig | ChatConfig>>;
  /** A reload keeps the old `everyMs`. */
  readonly heartbeat?: HeartbeatConfig;
  readonly retention?: RetentionConfig;
}

export interface GatewayOptions extends GatewayRoutes, WorkerConfig {
  /** Such as `openSqlite` gives. Whoever opened it closes it, after `stop`. Forgetting erases its `counters` too. */
  readonly backend: Backend;
  /** Opens the operator's routes and the mounts. Without it they answer 401. */
  readonly token?: string;
  /** The agents that a request may name: the agent's own id, and then those of its `agents`. Default `['main']`. */
  readonly agentIds?: readonly string[];
  /** Default: the console. */
  readonly logger?: Logger;
}

export interface GatewayStart {
  /** Its store must outlive the process. */
  readonly agent: Agent;
  /** The agent's. */
  readonly hooks: Pick<Hooks, 'dispatch' | 'list' | 'use'>;
  /**
   * Read for each request. The gateway's own routes come first, except that a mount at `/readyz` replaces that one. The
   * inspector and `/metrics` are served only if you add them here.
   */
  readonly mounts?: readonly Mount[];
  /** Where else your app keeps what sessions say. The answer to forgetting one lists these. Read for each request. */
  readonly unreached?: readonly Unreached[];
  /** Told to `gateway_start`. */
  readonly port?: number;
}

const DAY_MS = 24 * 3_600_000;

const withMethods = (...names: string[]): z.ZodObject =>
  z.object(Object.fromEntries(names.map((name) => [name, callback()])));

const inbox = withMethods(
  ...['add', 'claim', 'settle', 'release', 'status', 'prune', 'list', 'retry'],
  ...['forget', 'backlog', 'postpone', 'gates', 'wake', 'stopQueued'],
  ...['linkedTo', 'eraseReplies', 'markTold', 'explain', 'explanations'],
);

const bookmarks = withMethods('list', 'advance', 'prune');

export const routesSchema = z.strictObject({
  webhooks: webhooksConfig.optional(),
  loadTransform: callback<LoadTransform>().optional(),
  channels: channelsConfig.optional(),
  heartbeat: heartbeatConfig.optional(),
  retention: retentionConfig.optional(),
});

const settings = workerConfig.shape;

/** It copies the backend and the logger, so use the objects that were given. */
export const optionsSchema = routesSchema.extend({
  backend: withMethods('lead').extend({ inbox, systemEvents: z.object(), approvals: z.object(), bookmarks }),
  logger: withMethods('warn', 'error').optional(),
  token: z.string().trim().min(1).optional(),
  agentIds: z.array(z.string().min(1)).min(1).default(['main']),
  concurrency: settings.concurrency.default(256),
  maxAttempts: settings.maxAttempts.default(5),
  drainMs: settings.drainMs.default(10_000),
  keepMs: settings.keepMs.default(7 * DAY_MS),
  retryForMs: settings.retryForMs.default(DAY_MS),
  keepFailed: settings.keepFailed.default(true),
});

const VOLATILE =
  'Its store is lost with the process, so a job that resumes would run its tools again. ' +
  "Give createAgent a store that lasts, such as store: jsonlStore('state/sessions')";

export const startSchema = z.strictObject({
  agent: withMethods('send')
    .extend({ durable: z.unknown() })
    .refine(({ durable }) => durable, VOLATILE),
  hooks: withMethods('dispatch', 'list', 'use'),
  mounts: z.array(withMethods('fetch').extend({ path: z.string().startsWith('/') })).optional(),
  unreached: z.array(z.strictObject({ kind: z.string(), where: z.string() })).optional(),
  port: z.int().optional(),
});
