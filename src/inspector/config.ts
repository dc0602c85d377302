import * as z from 'zod';

export const inspectorConfig = z.strictObject({
  /** Default: true. With false, `serve` has no inspector and keeps no runs. */
  enabled: z.boolean().optional(),
  capturePayloads: z.boolean().optional(),
  maxRuns: z.int().min(1).optional(),
});
