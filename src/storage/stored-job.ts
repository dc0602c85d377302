import { withoutLocals } from '../messages/inbound.js';
import type { Ending, Job } from '../gateway/queue/backend.js';

/** What an inbox writes of a job. No route takes `locals`, but an app may add a job of its own. */
export const storedJob = (job: Job): Job =>
  job.message.locals ? { ...job, message: withoutLocals(job.message) } : job;

/** An answer is taken by a full inbox too, or its approval could expire meanwhile. There is one at most for each approval. */
export const needsRoom = (job: Job): boolean => job.answer === undefined;

/** What it keeps of one that has ended, as JSON. No request will be waiting when an operator retries it. */
export const keptJob = (job: Job, { status }: Ending, keepFailed = false): string | null =>
  keepFailed && status === 'failed' ? JSON.stringify({ ...job, watch: undefined }) : null;

/** A redelivery in a failed run's place. The session is the first one's too, since a webhook may get a new key each time. */
export const inPlaceOf = ({ runId, sessionKey }: { runId: string; sessionKey: string }, job: Job): Job => ({
  ...job,
  runId,
  message: { ...job.message, sessionKey },
});
