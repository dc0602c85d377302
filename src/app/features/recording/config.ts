import * as z from 'zod';

export const recordingConfig = z.strictObject({
  enabled: z.boolean().optional(),
  /** Default: a file per UTC day, under `recordings` in the state folder. */
  file: z.string().min(1).optional(),
});
