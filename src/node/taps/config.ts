import { z } from 'zod';

const includeText = z.boolean().optional();

/** The top-level keys that say who watches the agent. */
export const tapsConfig = {
  log: z
    .strictObject({
      level: z.enum(['debug', 'info', 'warn', 'error']).optional(),
      /** Default: stderr. */
      file: z.string().optional(),
      includeText,
    })
    .optional(),
  telemetry: z
    .strictObject({
      otlpEndpoint: z.url({ protocol: /^https?$/ }),
      headers: z.record(z.string(), z.string()).optional(),
      serviceName: z.string().optional(),
    })
    .optional(),
};
