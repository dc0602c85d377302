import * as z from 'zod';
import { LONGEST_SESSION_KEY } from '../messages/limits.js';

export const sessionKey = z
  .string()
  .min(1)
  .max(LONGEST_SESSION_KEY, `must have at most ${LONGEST_SESSION_KEY} characters`);

const count = z.int().positive();
/** What a timer can wait. */
const duration = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);

export const heartbeatConfig = z.strictObject({
  /** With it, the heartbeat's session has a turn at each beat. Without, it has one each 30 min only if a text waits. */
  everyMs: duration.min(100).optional(),
  prompt: z.string().trim().min(1).optional(),
  /** The heartbeat's session. Default `agent:main:heartbeat`, which is no person's conversation. */
  sessionKey: sessionKey.optional(),
  channel: z.string().min(1).optional(),
  to: z.string().min(1).optional(),
});

export const retentionConfig = z.strictObject({
  /** A session that has been idle for this long is forgotten. Default: never. */
  idleMs: count.optional(),
});

export const workerConfig = z.strictObject({
  /** Jobs that this gateway runs at once, besides those that wait for an approval. Default 256. */
  concurrency: count.optional(),
  /** How often a job is started that ends its gateway's process each time. Default 5. */
  maxAttempts: count.optional(),
  /** How long a stop waits for turns. Default 10 s. */
  drainMs: duration.optional(),
  /** How long a settled run's record and idempotency key are kept. Default 7 days. */
  keepMs: count.optional(),
  /** How long a job waits for its model, the store or its channel to work again. Default a day. With 0 it fails at once. */
  retryForMs: z.int().min(0).optional(),
  /** Keeps a failed job's message for as long as its record, for a retry. Default true. False erases that raw text at once. */
  keepFailed: z.boolean().optional(),
});

export type HeartbeatConfig = z.infer<typeof heartbeatConfig>;
export type RetentionConfig = z.infer<typeof retentionConfig>;
export type WorkerConfig = z.infer<typeof workerConfig>;
