import { statSync } from 'node:fs';
import JSON5 from 'json5';
import YAML from 'yaml';
import * as z from 'zod';
import { attempt, messageOf } from '../../errors/errors.js';
import { describeIssues } from '../../messages/schema.js';
import { readText } from '../../storage/files.js';
import { spelt } from '../loader/manifest.js';

const LARGEST_BYTES = 1024 * 1024;

const names = z.union([z.array(z.string()), z.string().transform((text) => text.split(/\s*,\s*/))]).default([]);

const requires = z.object({
  /** All of these programs are on `PATH`. */
  bins: names,
  /** At least one of these is. */
  anyBins: names,
  /** Each variable is set, in the process or in the entry's `env`. */
  env: names,
  /** Each dotted path in the config is truthy. */
  config: names,
});

/** The keys under `metadata.openclaw` in the front matter. `metadata` may be JSON5 or YAML. */
const known = z.object({
  /**
   * The `type:action` events to run on, or the names of points. A bare type, such as `command`, stands for all its
   * events. Each event fires on a point, and has that point's deadline. These are the points, and what `event.context`
   * has:
   * - `command:new`, `command:reset` and `session:auto-reset`, on `before_reset`: `senderId`, `commandSource`,
   *   `previousSessionEntry`, and `messages`, whose contents are strings.
   * - `command:stop`, on `message_received`: `senderId` and `commandSource`.
   * - `session:compact:before`, on `before_compaction`: `messageCount`, `tokenCount` and `messages`.
   * - `session:compact:after`, on `after_compaction`: `messageCount`, `compactedCount` and `tokensAfter`.
   * - `agent:bootstrap`, on `before_prompt_build`: `bootstrapFiles`, the workspace's files. Each is
   *   `{ name, path, content, missing }`. A handler may change, drop or add any, and the size limits apply to what it
   *   leaves.
   * - `gateway:startup`, on `gateway_start`: `port`.
   * - `gateway:shutdown`, on `gateway_stop`: `reason`.
   * - `message:received`, on `message_received`: `from`, `content`, `channelId`, `messageId` and `metadata`.
   * - `message:sent`, on `message_sent`: `to`, `content`, `success`, `error` and `channelId`.
   *
   * Every `context` also has `cfg` (the config), `hookConfig` (the hook's entry), `workspaceDir` and `stateDir`.
   *
   * OpenClaw's `session:patch`, `gateway:pre-restart`, `message:transcribed` and `message:preprocessed` never fire, and
   * get a warning. The hook still runs on its other events.
   */
  events: names,
  /**
   * Which export to call, of the first of these files: `handler.ts`, `handler.js`, `index.ts`, `index.js`,
   * `handler.mjs` and `index.mjs`.
   */
  export: z.string().default('default'),
  /** Its key under `hooks.internal.entries`. Default: its name, whose default is the name of its folder. */
  hookKey: z.string().optional(),
  /** The platforms that it runs on, such as `linux` and `darwin`. */
  os: names,
  /** With `true`, `requires` is not checked. */
  always: z.boolean().default(false),
  requires: spelt(Object.keys(requires.shape), requires).prefault({}),
});

const settings = spelt(Object.keys(known.shape), known);

const text = z.union([z.string(), z.number().transform(String)]).nullish();

const frontMatter = z.object({
  name: text,
  description: text,
  homepage: text,
  metadata: z.object({ openclaw: settings.optional(), clawdbot: settings.optional() }).nullish(),
});

/** What a HOOK.md says. */
export interface Manifest extends z.infer<typeof settings> {
  readonly name: string;
  readonly description: string;
  readonly homepage?: string;
}

export const manifestOf = (name: string, description = '', events: string[] = []): Manifest => ({
  ...settings.parse({ events }),
  name,
  description,
});

/** Front matter is YAML in name only: `metadata` is often JSON5, and a description often holds a bare colon. */
function valueOf(key: string, block: string): unknown {
  const raw = block.slice(block.indexOf(':') + 1).trim();
  const asYaml = (): unknown => (YAML.parse(block, { logLevel: 'error' }) as Record<string, unknown>)[key];
  if (key !== 'metadata') return attempt(() => text.parse(asYaml())) ?? (raw || undefined);
  const value = attempt(() => JSON5.parse<unknown>(raw)) ?? asYaml();
  return typeof value === 'string' ? JSON5.parse(value) : value;
}

/** `folder` names a hook that gives no name. */
export function readManifest(file: string, folder: string): Manifest {
  const refuse = (problem: string): never => {
    throw new Error(`${file}: ${problem}`);
  };
  if (statSync(file).size > LARGEST_BYTES) refuse('It is larger than 1 MiB');
  const lines = readText(file)
    .trim()
    .split(/\r\n|\r|\n/);
  const [start, end] = lines.flatMap((line, at) => (line.trimEnd() === '---' ? [at] : []));
  if (start !== 0 || !end) refuse('It must start with front matter between two lines of ---');

  const fields = new Map<string, unknown>();
  for (const block of lines
    .slice(1, end)
    .join('\n')
    .split(/^(?=[\w-]+[ \t]*:)/m)) {
    const key = /^[\w-]+/.exec(block)?.[0];
    try {
      if (key) fields.set(key, valueOf(key, block));
    } catch (error) {
      refuse(`Its metadata is neither JSON5 nor YAML: ${messageOf(error).split('\n')[0]}`);
    }
  }
  const parsed = frontMatter.safeParse(Object.fromEntries(fields));
  if (!parsed.success) return refuse(describeIssues(parsed.error));
  const { name, description, homepage, metadata } = parsed.data;
  return {
    ...(metadata?.openclaw ?? metadata?.clawdbot ?? manifestOf(folder)),
    name: name?.trim() || folder,
    description: description?.trim() ?? '',
    homepage: homepage ?? undefined,
  };
}
