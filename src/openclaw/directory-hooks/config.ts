import * as z from 'zod';
import { onErrorSetting } from '../loader/config.js';

/** Any other key is the hook's own option. */
export const hookEntry = z.looseObject({
  enabled: z.boolean().optional(),
  optional: z.boolean().optional(),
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
