import { filter, firstValueFrom, fromEvent, merge, mergeMap, take, takeUntil } from 'rxjs';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import { HttpError } from '../../http/body.js';
import { FullError, type SystemEvents } from '../../sessions/system-events.js';
import type { RunEnding } from '../queue/backend.js';
import { heartbeatMessage, mainSession } from '../upkeep/heartbeat.js';
import { IntakeError, newRunId, type Jobs } from '../queue/jobs.js';
import type { HeartbeatConfig } from '../config.js';
import type { Keys } from './idempotency.js';

/** A turn to be run. It is plain JSON. Its keys are already scoped to its route, and of bounded length. */
export interface NewJob extends Keys {
  readonly message: InboundMessage;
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

/** A text that waits for the next heartbeat is no job, and has no use for its keys. */
export interface Wake extends Keys {
  readonly text: string;
  /** Default: the heartbeat's. */
  readonly sessionKey?: string;
  readonly mode: WakeMode;
}

/** What a webhook's sender may learn of a run, which is never its text. */
export interface Completion {
  readonly status: Outcome['status'];
  /** `silent` is a reply that a hook held back. */
  readonly replyDisposition: 'visible' | 'silent' | 'empty';
  /** Set if the reply is not whole. */
  readonly stopReason?: Outcome['stopReason'];
  readonly calls?: Outcome['calls'];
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
  readonly hasAnyChannel: boolean;
  readonly defaultChannel?: string;
}

/** Where replies go, with the defaults filled in. */
export interface Routing<Channel = unknown> {
  readonly channels: ReadonlyMap<string, Channel>;
  readonly defaultChannel?: string;
  readonly heartbeat: HeartbeatConfig;
}

/** Waiting texts go into one prompt, and stay until that is answered. So too many would fail every later turn. */
const MOST_WAITING_CHARS = 250_000;

async function leaveText(events: SystemEvents, sessionKey: string, text: string): Promise<'queued' | 'coalesced'> {
  const limit = `${MOST_WAITING_CHARS} characters`;
  if (text.length > MOST_WAITING_CHARS) throw new HttpError(413, `a text that waits for a turn may have ${limit}`);
  const size = (await events.waiting(sessionKey)).reduce((sum, other) => sum + other.text.length, text.length);
  if (size > MOST_WAITING_CHARS)
    throw new FullError(`The texts that wait for this session's next turn may have ${limit}`);
  return events.add(sessionKey, text);
}

function completionOf({ status, content, replyErased, stopReason, calls, delivered }: RunEnding): Completion {
  const replyDisposition = status === 'cancelled' ? 'silent' : content?.trim() || replyErased ? 'visible' : 'empty';
  return { status, replyDisposition, stopReason, calls, delivered };
}

/** Where the webhooks of one config hand in their work. */
export function intakeFor(jobs: Jobs, { channels, defaultChannel, heartbeat }: Routing): Intake {
  return {
    hasChannel: (name) => channels.has(name),
    hasAnyChannel: channels.size > 0,
    defaultChannel,

    async accept(given) {
      const runIds = await jobs.add(
        given.map(({ message, deliver, ...rest }) => ({
          runId: newRunId(),
          ...rest,
          message: { ...message, channel: deliver ? (message.channel ?? defaultChannel) : undefined },
        })),
      );
      return runIds.map((runId) => ({ runId }));
    },

    async wake({ text, mode, sessionKey = mainSession(heartbeat), ...keys }) {
      if (mode === 'next-heartbeat') return jobs.accept(() => leaveText(jobs.backend.systemEvents, sessionKey, text));
      // In the job itself, the text is stored in the same commit, and no turn ahead in the queue can take it.
      const job = { runId: newRunId(), message: heartbeatMessage(heartbeat, sessionKey, text), ...keys };
      await jobs.store([job]);
      return 'queued';
    },

    async completion(runId, signal) {
      signal.throwIfAborted();
      const end$ = merge(
        jobs.follow(runId, () => true),
        jobs.ended(runId),
      ).pipe(
        filter(({ type }) => type === 'run_end' || type === 'left'),
        take(1),
        takeUntil(fromEvent(signal, 'abort')),
        mergeMap((end) => jobs.tell({ signal }, end)),
      );
      const end = await firstValueFrom(end$, { defaultValue: undefined });
      if (end?.type === 'run_end') return completionOf(end.ending);
      throw new IntakeError(503, `run ${runId} was accepted, but the wait for its end was cut short`);
    },
  };
}
