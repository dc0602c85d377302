import * as z from 'zod';
import { messageOf } from '../../errors/errors.js';
import { DEFAULT_LIMITS, limitsFrom, type Limits } from '../../messages/limits.js';
import { webhooksConfig } from '../../gateway/webhooks/config.js';
import { agentsConfig } from '../agents/config.js';
import { createHooks } from '../../hooks/create-hooks.js';
import { directoryHooksConfig } from '../../openclaw/directory-hooks/config.js';
import { inspectorConfig } from '../../inspector/config.js';
import { mcpServersConfig } from '../../mcp/config.js';
import { modelsConfig } from '../models/config.js';
import { pluginsConfig } from '../../openclaw/loader/config.js';
import { recordingConfig } from '../features/recording/config.js';
import { serveConfig } from '../serve/config.js';
import { tapsConfig } from '../features/taps/config.js';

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

export const configSchema = z.strictObject({
  ...modelsConfig,
  systemPrompt: z.string().optional(),
  workspace: z.string().min(1).optional(),
  ...agentsConfig,
  limits: limits.optional(),
  points: points.optional(),
  subagents: z.strictObject({ resultToParent: z.boolean().optional() }).optional(),
  idleResetMs: z.int().positive().optional(),
  stateDir: z.string().min(1).optional(),
  mcpServers: mcpServersConfig.optional(),
  plugins: pluginsConfig.optional(),
  hooks: webhooksConfig.safeExtend({ internal: directoryHooksConfig.optional() }).optional(),
  recording: recordingConfig.optional(),
  inspector: inspectorConfig.optional(),
  ...tapsConfig,
  ...serveConfig,
});

export type Config = z.infer<typeof configSchema>;
