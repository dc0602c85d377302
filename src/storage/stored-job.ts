import { withoutLocals } from '../messages/inbound.js';
import type { Spawned } from '../agent/turn/job.js';
import {
  sessionOf,
  type Job,
  type Priority,
  type RunEnding,
  type RunFacts,
  type RunRecord,
} from '../gateway/queue/backend.js';
import { FullError } from '../sessions/system-events.js';

/** What an inbox writes of a job. No route takes `locals`, but an app may add a job of its own. */
export const storedJob = (job: Job): Job =>
  job.message.locals ? { ...job, message: withoutLocals(job.message) } : job;

/** A full inbox takes an approval's question and answer too, or it could expire meanwhile. It has one at most of each. */
const needsRoom = (job: Job): boolean => !job.answer && !job.question;

/** A priority as it is stored. The higher goes first. */
export const RANK = { normal: 0, high: 1 } as const satisfies Record<Priority, number>;

/** A session may hold this many jobs for each free place, so that one which floods the inbox leaves room for others. */
const JOBS_PER_FREE_PLACE = 9;

/** Up to this size, no session can have more than its share. */
export const uncrowded = (maxJobs: number): number =>
  Math.floor((maxJobs * JOBS_PER_FREE_PLACE) / (JOBS_PER_FREE_PLACE + 1));

export interface Occupancy {
  readonly size: number;
  /** A session's jobs. It is asked only of an inbox that would be crowded. */
  readonly heldBy: (sessionKey: string) => number;
}

/** The refusal of these jobs, if they do not fit. */
export function overflow(jobs: readonly Job[], { size, heldBy }: Occupancy, maxJobs: number): FullError | undefined {
  if (size + jobs.length <= uncrowded(maxJobs) || !jobs.some(needsRoom)) return undefined;
  const free = maxJobs - size - jobs.length;
  if (free < 0) return new FullError(`The inbox holds ${size} of ${maxJobs} jobs (gateway.maxJobs)`);
  const held = new Map<string, number>();
  for (const { sessionKey } of jobs.filter(needsRoom).map(({ message }) => message)) {
    const ahead = held.get(sessionKey) ?? heldBy(sessionKey);
    if (ahead > free * JOBS_PER_FREE_PLACE) {
      return new FullError(`This session would hold more than its share of ${maxJobs} jobs (gateway.maxJobs)`);
    }
    held.set(sessionKey, ahead + 1);
  }
  return undefined;
}

/** What it keeps of one that has ended, as JSON. No request will be waiting when an operator retries it. */
export const keptJob = (job: Job, { status }: RunEnding, keepFailed = false): string | null =>
  keepFailed && status === 'failed' ? JSON.stringify({ ...job, watch: undefined }) : null;

/** The first run of an idempotency key. `failed` is what it keeps when it is queued again. */
export interface First<Failed> {
  readonly runId: string;
  readonly failed?: Failed & { readonly sessionKey: string };
}

/** Gives each job's run id, and the jobs to store: the new ones, and the redeliveries that take a failed run's place. */
export function sortOut<Failed>(
  jobs: readonly Job[],
  firstOf: (key: string) => First<Failed> | undefined,
): { runIds: string[]; fresh: { job: Job; failed?: Failed }[] } {
  const fresh: { job: Job; failed?: Failed }[] = [];
  const keyed = new Map<string, First<Failed>>();
  const runIds = jobs.map(({ earlierKey, ...given }) => {
    const job = earlierKey !== undefined && firstOf(earlierKey) ? { ...given, idempotencyKey: earlierKey } : given;
    const { idempotencyKey: key } = job;
    const first = key === undefined ? undefined : (keyed.get(key) ?? firstOf(key));
    if (first && !first.failed) return first.runId;
    const { runId, failed }: First<Failed> = first ?? job;
    if (key !== undefined) keyed.set(key, { runId });
    // The session is the first one's too, since a webhook may get a new key each time.
    fresh.push({
      job: failed ? { ...job, runId, message: { ...job.message, sessionKey: failed.sessionKey } } : job,
      failed,
    });
    return runId;
  });
  return { runIds, fresh };
}

/** A run's facts as JSON, and the session by which `linkedTo` finds it. Most runs have neither. */
export interface Described {
  readonly facts: string | null;
  readonly link: string | null;
}

export function described(job: Job): Described {
  const { answer, isolated, spawned } = job;
  if (!answer && !isolated && !spawned) return { facts: null, link: null };
  const ownSession = isolated ? sessionOf(job) : undefined;
  const parentSession = (spawned as Spawned | undefined)?.parent.sessionKey;
  const facts = JSON.stringify({ answers: answer?.id, ownSession, parentSession } satisfies RunFacts);
  return { facts, link: parentSession ?? ownSession ?? null };
}

export const factsIn = (column: string | null): RunFacts | undefined =>
  column === null ? undefined : (JSON.parse(column) as RunFacts);

/** Of the runs that are queued in a session or linked to it, whether this one's turn ran there. */
export const ranIn = (sessionKey: string, run: RunRecord): boolean =>
  (run.sessionKey === sessionKey ? run.ownSession : run.parentSession) === undefined;

/** An ending, or a record that holds one, as JSON and without its text. */
export function withoutReply(stored: string): string {
  const ending = JSON.parse(stored) as RunEnding;
  const replyErased = ending.content?.trim() ? true : ending.replyErased;
  return JSON.stringify({ ...ending, content: undefined, reason: undefined, data: undefined, replyErased });
}
