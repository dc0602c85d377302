import type { InboundMessage } from '../../messages/inbound.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import { HttpError } from '../../http/body.js';

/** A turn to be run. It is plain JSON. */
export interface NewJob {
  readonly message: InboundMessage;
  /** Already scoped to its route and of bounded length, so it is compared as it is. */
  readonly idempotencyKey?: string;
  /** Whether replies go out: to `message.channel`, or with none named to the default channel, if there is one. */
  readonly deliver: boolean;
  /** The turn is aborted after this long. At most 2 ** 31 - 1. */
  readonly timeoutMs?: number;
  /** The turn keeps its place in the session's queue, but has a transcript of its own and leaves the session's alone. */
  readonly isolated?: boolean;
  /** The sender waits for its end, so it does not wait out a fault. */
  readonly watch?: 'end';
}

export type WakeMode = 'now' | 'next-heartbeat';

export interface Wake {
  readonly text: string;
  /** Default: the heartbeat's. */
  readonly sessionKey?: string;
  readonly mode: WakeMode;
  /** As a job's. A text that waits for the next heartbeat is no job, and has no use for it. */
  readonly idempotencyKey?: string;
}

/** What a webhook's sender may learn of a run, which is never its text. */
export interface Completion {
  readonly status: Outcome['status'];
  /** `silent` is a reply that a hook held back. */
  readonly replyDisposition: 'visible' | 'silent' | 'empty';
  /** Set if the reply is not whole. */
  readonly stopReason?: Outcome['stopReason'];
  /** Whether a channel took the reply. */
  readonly delivered?: boolean;
}

/** Where the routes hand their work in. */
export interface Intake {
  /** All or nothing, and durable once it resolves. A repeated `idempotencyKey` gives the first job's `runId`. */
  accept(jobs: readonly NewJob[]): Promise<readonly { readonly runId: string }[]>;
  wake(wake: Wake): Promise<'queued' | 'coalesced'>;
  /** Resolves once the run has settled, at once if it already has. The signal ends the wait, not the run. */
  completion(runId: string, signal: AbortSignal): Promise<Completion>;
  hasChannel(name: string): boolean;
}

/** Nothing was taken, and the sender should try again: 429 for a full inbox, 503 for failed storage or a drain. */
export class IntakeError extends HttpError {
  constructor(status: 429 | 503, message: string, options: ErrorOptions & { retryAfterSeconds?: number } = {}) {
    super(status, message, { ...options, headers: { 'retry-after': String(options.retryAfterSeconds ?? 5) } });
  }
}
