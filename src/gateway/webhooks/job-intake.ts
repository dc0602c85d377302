import { filter, firstValueFrom, fromEvent, merge, takeUntil } from 'rxjs';
import { HttpError } from '../../http/body.js';
import { FullError, type SystemEvents } from '../../sessions/system-events.js';
import type { Ending } from '../queue/backend.js';
import { heartbeatMessage, mainSession } from '../upkeep/heartbeat.js';
import { IntakeError, type Completion, type Intake } from './intake.js';
import { newRunId, type Jobs } from '../queue/jobs.js';
import type { Routing } from '../routing.js';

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

function completionOf({ status, content, stopReason, delivered }: Ending): Completion {
  const replyDisposition = status === 'cancelled' ? 'silent' : content?.trim() ? 'visible' : 'empty';
  return { status, replyDisposition, stopReason, delivered };
}

/** Where the webhooks of one config hand in their work. */
export function intakeFor(jobs: Jobs, { channels, defaultChannel, heartbeat }: Routing): Intake {
  return {
    hasChannel: (name) => channels.has(name),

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

    async wake({ text, mode, idempotencyKey, sessionKey = mainSession(heartbeat) }) {
      if (mode === 'next-heartbeat') return jobs.accept(() => leaveText(jobs.backend.systemEvents, sessionKey, text));
      // In the job itself, the text is stored in the same commit, and no turn ahead in the queue can take it.
      const job = { runId: newRunId(), message: heartbeatMessage(heartbeat, sessionKey, text), idempotencyKey };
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
        takeUntil(fromEvent(signal, 'abort')),
      );
      const end = await firstValueFrom(end$, { defaultValue: undefined });
      if (end?.type === 'run_end') return completionOf(end.ending);
      throw new IntakeError(503, `run ${runId} was accepted, but the wait for its end was cut short`);
    },
  };
}
