import * as z from 'zod';

const ids = z.array(z.string().min(1));
const timeoutMs = z.int().min(1).max(600_000);
/** OpenClaw's, for parts that do not exist here. They are accepted so that a config can be brought as it is. */
const unused = z.unknown().optional();

const failing = z.enum(['skip', 'block']);
export const onErrorSetting = z.union([failing, z.record(z.string(), failing)], {
  error: `Give "skip" or "block", or one of them for each point, as in { message_sending: "skip" }`,
});

export const pluginEntry = z.strictObject({
  enabled: z.boolean().optional(),
  optional: z.boolean().optional(),
  onError: onErrorSetting.optional(),
  config: z.record(z.string(), z.unknown()).optional(),
  optionalTools: ids.optional(),
  openRoutes: z.boolean().optional(),
  hooks: z
    .strictObject({
      allowConversationAccess: z.boolean().optional(),
      allowPromptInjection: z.boolean().optional(),
      forwardTypedHooks: z.boolean().optional(),
      timeoutMs: timeoutMs.optional(),
      timeouts: z.record(z.string(), timeoutMs).optional(),
    })
    .optional(),
  apiKey: unused,
  env: unused,
  llm: unused,
  subagent: unused,
});

export const pluginsConfig = z.strictObject({
  enabled: z.boolean().optional(),
  allow: ids.optional(),
  deny: ids.optional(),
  load: z.strictObject({ paths: ids.optional() }).optional(),
  slots: z.strictObject({ memory: z.string().optional(), contextEngine: z.string().optional() }).optional(),
  entries: z.record(z.string(), pluginEntry).optional(),
  installs: unused,
});

export type PluginsConfig = z.infer<typeof pluginsConfig>;
