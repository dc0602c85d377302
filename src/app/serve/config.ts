import * as z from 'zod';
import { channelsConfig } from '../../gateway/chats/channels/config.js';
import { heartbeatConfig, retentionConfig, workerConfig } from '../../gateway/config.js';

/** `${PORT}` is read from the environment as text. */
const port = z.preprocess(
  (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
  z.int().min(0).max(65_535),
);

/** The top-level keys that only `serve` reads. */
export const serveConfig = {
  gateway: workerConfig
    .extend({
      host: z.string().min(1).optional(),
      port: port.optional(),
      token: z.string().trim().min(1, 'must not be blank').optional(),
      maxJobs: z.int().positive().optional(),
    })
    .optional(),
  channels: channelsConfig.optional(),
  heartbeat: heartbeatConfig.optional(),
  retention: retentionConfig.optional(),
  databaseUrl: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must start with postgres://')
    .optional(),
};
