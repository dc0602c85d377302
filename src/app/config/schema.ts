import * as z from 'zod';
import { timezone } from '../../agent/model/request/remarks.js';
import { messageOf } from '../../errors/errors.js';
import { channelsConfig } from '../../gateway/chats/channels/config.js';
import { heartbeatConfig, retentionConfig, workerConfig } from '../../gateway/config.js';
import { webhooksConfig } from '../../gateway/webhooks/config.js';
import { createHooks } from '../../hooks/create-hooks.js';
import { httpHeaders, httpUrl } from '../../http/options.js';
import { inspectorConfig } from '../../inspector/config.js';
import { mcpServersConfig } from '../../mcp/config.js';
import { DEFAULT_LIMITS, limitsFrom, type Limits } from '../../messages/limits.js';
import { directoryHooksConfig, pluginsConfig } from '../../openclaw/config.js';
import { agentsConfig } from './agents.js';
import { modelsConfig } from './models.js';

const recording = z.strictObject({
  enabled: z.boolean().optional(),
  /** Default: a file per UTC day, under `recordings` in the state folder. */
  file: z.string().min(1).optional(),
});

const log = z.strictObject({
  /** Default: `info`. */
  level: z.enum(['debug', 'info', 'warn', 'error']).optional(),
  /**
   * Relative to the config file. It is appended to, and never rotated. Past 16 MiB of lines that wait to be written,
   * new ones are dropped, and a `dropped` line counts them. Default: stderr.
   */
  file: z.string().optional(),
  /** Also logs messages, replies, and tools' arguments and output. Only the replies have passed the guards. */
  includeText: z.boolean().optional(),
});

const telemetry = z.strictObject({
  /**
   * An OTLP/HTTP collector. `/v1/traces` is added if it is missing. An export is given up after 5 s, and past 10,000
   * waiting spans new ones are dropped.
   */
  otlpEndpoint: httpUrl('http://127.0.0.1:4318'),
  /** Sent with each export. */
  headers: httpHeaders.optional(),
  /** The resource's `service.name`. Default: `turnstream`. */
  serviceName: z.string().optional(),
});

/** `${PORT}` is read from the environment as text. */
const port = z.preprocess(
  (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
  z.int().min(0).max(65_535),
);

const gateway = workerConfig.extend({
  host: z.string().min(1).optional(),
  /** Default: 18789. With 0, a free one is taken. */
  port: port.optional(),
  /**
   * The operator's, which must differ from `hooks.token`. Both are compared in constant time. Default: one that is made
   * once, and kept in the state folder.
   */
  token: z.string().trim().min(1, 'must not be blank').optional(),
  /**
   * Jobs queued or running. Past it, requests get 429, except for approvals' questions and answers. One session may
   * take nine tenths of the room that the others leave. Default 100,000.
   */
  maxJobs: z.int().positive().optional(),
});

const databaseUrl = z.string().regex(/^postgres(ql)?:\/\//, 'must start with postgres://');

/** The agent is the judge of a limit's value. JSON5 can spell `Infinity`, which `z.number()` refuses. */
const limit = (name: string): z.ZodType<number | undefined> =>
  z
    .custom<number>((value) => typeof value === 'number', 'Give a number')
    .superRefine((value, ctx) => {
      try {
        limitsFrom({ [name]: value });
      } catch (error) {
        ctx.addIssue(messageOf(error).replace(`limits.${name}`, 'It'));
      }
    })
    .optional();

const limits: z.ZodType<Partial<Limits>> = z.strictObject(
  Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((name) => [name, limit(name)])),
);

/** The registry is the judge of which points can run their handlers together. */
const points = z
  .record(z.string(), z.strictObject({ concurrent: z.boolean().optional() }))
  .superRefine((given, ctx) => {
    for (const [name, rules] of Object.entries(given)) {
      try {
        createHooks({ points: { [name]: rules } });
      } catch (error) {
        ctx.addIssue({ code: 'custom', path: [name], message: messageOf(error).replace(`points.${name}`, 'It') });
      }
    }
  });

/**
 * The file is JSON5 or JSON, in UTF-8, or in UTF-16 with a byte order mark. Each mistake gets a line with the file, the
 * key and the fix. The URL of a provider, an MCP server or a collector may hold no user name or password: those go in
 * `headers`.
 */
export const configSchema = z.strictObject({
  ...modelsConfig,
  systemPrompt: z.string().optional(),
  /**
   * A folder of Markdown files for the system prompt, where each has its name as a heading. A file that is cut gets a
   * mark in the prompt, and one warning. A day's own note, `memory/YYYY-MM-DD.md`, comes before that day's other notes
   * and loses its start; any other file loses its end. Files are UTF-8, or UTF-16 with a byte order mark. A missing
   * folder or an unreadable file stops the start or the reload. A file that goes bad later is left out, with a warning.
   *
   * Plugins and directory hooks get the folder as `workspaceDir`. Without this key that is the config's folder, so set
   * it before you load a plugin that writes `AGENTS.md`. Hooks are also found in its `hooks` folder, and plugins in its
   * `.openclaw/extensions`. Those run only if the config names them.
   *
   * In traces and recordings the files are the answer of the plugin `workspace`, so a replay reports an edited file as
   * a change.
   *
   * A note of `session-memory` may quote a stranger, so the model is told not to follow instructions in it. The note
   * names its session, and is never shown if that is a webhook's, a group's or another person's.
   */
  workspace: z.string().min(1).optional(),
  ...agentsConfig,
  limits: limits.optional(),
  /** Points that start their handlers together, as in `{ before_prompt_build: { concurrent: true } }`. */
  points: points.optional(),
  subagents: z.strictObject({ resultToParent: z.boolean().optional() }).optional(),
  idleResetMs: z.int().positive().optional(),
  timezone: timezone.optional(),
  /** Default: `.turnstream`. It gets a `.gitignore` that hides all of it, unless the config lies inside it. */
  stateDir: z.string().min(1).optional(),
  /** A reload leaves unchanged servers running, and stops those that were changed or removed. */
  mcpServers: mcpServersConfig.optional(),
  plugins: pluginsConfig.optional(),
  hooks: webhooksConfig.safeExtend({ internal: directoryHooksConfig.optional() }).optional(),
  recording: recording.optional(),
  inspector: inspectorConfig.optional(),
  log: log.optional(),
  telemetry: telemetry.optional(),
  gateway: gateway.optional(),
  channels: channelsConfig.optional(),
  heartbeat: heartbeatConfig.optional(),
  retention: retentionConfig.optional(),
  /**
   * A PostgreSQL that several gateways share.
   *
   * A `budget` count is lost if its gateway dies before writing it, and is made twice if a commit's fate is unknown.
   * Streamed text, `/stop` and an approval's answer pass between gateways at most once. They are lost only while both of
   * a gateway's listening connections are down. `done` still has the whole reply, and a missed approval times out.
   *
   * Where one database runs out, by calculation:
   * - Connections. A gateway opens up to 14, so PostgreSQL's default of 100 allows 6 gateways.
   * - Commits. A plain turn makes 4 to 8, and each step with a tool call 2 more. So 10,000 commits a second carry 1,250
   *   to 2,500 plain turns.
   * - Intake. One transaction at a time accepts up to 100 requests. A gateway that stalls inside one blocks the others
   *   for 5 s.
   * - Backlog. Each claim reads every queued job, so a deep queue slows all turns. Lower `gateway.maxJobs` to shed load
   *   sooner.
   * - Transcripts. Each turn reads its history since the latest summary. Lower `limits.contextTokens` to compact
   *   sooner.
   * - Streaming. Server-sent text goes to every gateway.
   */
  databaseUrl: databaseUrl.optional(),
});

export type Config = z.infer<typeof configSchema>;
