import * as z from 'zod';
import { httpHeaders, httpUrl } from '../../../http/options.js';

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
      otlpEndpoint: httpUrl('http://127.0.0.1:4318'),
      headers: httpHeaders.optional(),
      serviceName: z.string().optional(),
    })
    .optional(),
};
