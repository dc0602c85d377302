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
  /**
   * A turn runs at each multiple of this on the clock, unless the last is unfinished. Without it, one runs on the half
   * hour, and only if a text waits. A jump of the clock counts once it has lasted 30 s, and one turn makes up for all
   * the beats that were skipped. Its trigger is `heartbeat`, and it fires `heartbeat_prompt_contribution`.
   */
  everyMs: duration.min(100).optional(),
  /** The turn's message. The default asks for `HEARTBEAT_OK` if nothing needs attention. */
  prompt: z.string().trim().min(1).optional(),
  /**
   * The heartbeat's session, and that of a wake that names none. Default `agent:main:heartbeat`, which is no person's
   * conversation. A waiting wake text is context for its next turn, and is removed once the model has answered.
   */
  sessionKey: sessionKey.optional(),
  channel: z.string().min(1).optional(),
  to: z.string().min(1).optional(),
});

export const retentionConfig = z.strictObject({
  /**
   * A session that has not been written to for this long is forgotten. Default: never. A subagent's is judged by its
   * own age, and wake texts stay. Its runs' records lose their text and get `replyErased`, but stay for `keepMs`, since
   * they tell a redelivery from a new job. The gateway looks at its start, and then ten times per `idleMs`, but at
   * least hourly and at most once a second.
   */
  idleMs: count.optional(),
});

export const workerConfig = z.strictObject({
  /** Jobs that this gateway runs at once, besides those that post an approval or wait for one. Default 256. */
  concurrency: count.optional(),
  /**
   * How often a job is started that ends its gateway's process each time. Default 5. A kill or a stall uses up an
   * attempt, and SIGTERM or a database's fault does not. Jobs that were in several crashes run in groups of 16, then of
   * 4, and then alone, and only one that has died alone fails.
   */
  maxAttempts: count.optional(),
  /** How long a stop waits for turns. Default 10 s. */
  drainMs: duration.optional(),
  /** How long a settled run's record and idempotency key are kept. Default 7 days. */
  keepMs: count.optional(),
  /**
   * How long a job waits for its model, the store, a guard or its channel to work again. Default a day. With 0 it fails
   * at once. Its pause doubles from 250 ms to 20 s, or follows `Retry-After`. Probes of what is down go every half
   * second at first, and every 10 s later. A job whose model is down waits even if its fallbacks refused the request. A
   * webhook's own timeout ends it if one try outlasts that.
   *
   * Each try passes `before_agent_run` again. Its event has `answered: true` once the reply is stored, which a guard
   * that limits spending should let through. A guard's error with `passing: true` counts as a fault of the store.
   */
  retryForMs: z.int().min(0).optional(),
  /** Keeps a failed job's message for as long as its record, for a retry. Default true. False erases that raw text at once. */
  keepFailed: z.boolean().optional(),
});

export type HeartbeatConfig = z.infer<typeof heartbeatConfig>;
export type RetentionConfig = z.infer<typeof retentionConfig>;
export type WorkerConfig = z.infer<typeof workerConfig>;
