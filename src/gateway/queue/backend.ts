import type { Observable } from 'rxjs';
import type { Fault } from '../../guard/turn/fault.js';
import type { ApprovalAnswer, JobTerms } from '../../agent/turn/job.js';
import type { AgentEvent } from '../../guard/turn/events.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { PendingApprovals } from '../../agent/approvals/waiting.js';
import type { Counters } from '../../sessions/counters.js';
import type { SystemEvents } from '../../sessions/system-events.js';
import type { Store } from '../../sessions/store.js';
import type { RunExplanation } from './explanation.js';

/** One turn that is owed. It is plain JSON, and any of its strings may hold a NUL or a lone surrogate. */
export interface Job extends Pick<JobTerms, 'spawned' | 'answer'> {
  readonly runId: string;
  readonly message: InboundMessage;
  /** While the first job's record is kept, a second with this key is not stored, unless the first has failed. */
  readonly idempotencyKey?: string;
  /** Takes the place of `idempotencyKey` if a job is on record under this one. */
  readonly earlierKey?: string;
  /** A person wrote it, and waits for the reply. It goes ahead of webhooks, and their `/stop` ends it while it is queued. */
  readonly fromPerson?: boolean;
  /** The turn is aborted after this long. */
  readonly timeoutMs?: number;
  /** It waits its turn in the session's queue, but runs in a session of its own. */
  readonly isolated?: boolean;
  /**
   * A request is waiting for it, so the gateway that runs it publishes its end and, with `text`, its reply.
   * Such a job does not wait out a fault.
   */
  readonly watch?: 'end' | 'text';
  /** It runs no turn: it posts a deferred approval's question, in the chat that its message names. */
  readonly question?: { readonly id: string; readonly sessionKey: string; readonly where?: string };
  /** What other sessions had posted in the chat before its message was written. The turn gets them as `quoted`. */
  readonly reports?: InboundMessage['quoted'];
}

/** The session that a job's turn runs in. */
export const sessionOf = ({ isolated, runId, message: { sessionKey } }: Job): string =>
  isolated ? `${sessionKey}:run:${runId}` : sessionKey;

export type Priority = 'high' | 'normal';

/** What a person waits for goes first. */
export const priorityOf = ({ fromPerson, answer, question }: Job): Priority =>
  fromPerson || answer || question ? 'high' : 'normal';

/** Why a job waits. It is plain JSON. */
export interface Wait extends Pick<Fault, 'of' | 'name'> {
  /** For the operator: it has passed no outbound hook. */
  readonly reason: string;
  /** When it began to wait. `gateway.retryForMs` counts from here. */
  readonly since: number;
  /** How often it has failed since. 0 for one that was held back because others were failing. */
  readonly tries: number;
}

export interface Postponement {
  readonly pauseMs: number;
  /** Comes back with the job's next claim. */
  readonly wait?: Wait;
  /** Names a group of jobs that `wake` may call early. At most 200 characters. */
  readonly gate?: string;
}

/** A job in one worker's hands. An inbox is given back the very object that it gave out. */
export interface ClaimedJob {
  readonly job: Job;
  /** 1, and one more for each holder that died or lost it. */
  readonly attempt: number;
  /** Aborts once the job may be in other hands. An inbox that has leases renews them by itself. */
  readonly lost?: AbortSignal;
  /** Whether its last holder died with no other job in hand. */
  readonly diedAlone?: boolean;
  /** What it was last postponed with. */
  readonly wait?: Wait;
  /** When it was first accepted. */
  readonly acceptedAt?: number;
  /** It had ended as failed, and was queued again by `retry` or a redelivery. */
  readonly requeued?: boolean;
}

/** The reason of a claim's `lost` when the inbox's own storage has failed, which says nothing against the job. */
export const STORAGE_FAULT = new Error('The turn was aborted because the database failed');

/** How a run ended. `content` has passed the outbound hooks, and `reason` has not. */
export interface RunEnding extends Pick<
  Outcome,
  'status' | 'code' | 'content' | 'stopReason' | 'calls' | 'reason' | 'data'
> {
  /** Whether a channel took the final reply. Absent if none was asked to. */
  readonly delivered?: boolean;
  /** It had a `content`, which went with its idle session. */
  readonly replyErased?: boolean;
}

/** What a run's record says of its job, from the moment that it is stored. */
export interface RunFacts {
  /** The id of the deferred approval that it answers. */
  readonly answers?: string;
  /** Of an isolated run: the session that its turn runs in. */
  readonly ownSession?: string;
  /** Of a background subagent: the session that started it. */
  readonly parentSession?: string;
}

/** All that is kept of a job after it has settled. Times are milliseconds since 1970. */
export interface RunRecord extends Omit<RunEnding, 'status'>, RunFacts {
  readonly runId: string;
  readonly sessionKey: string;
  readonly status: 'queued' | 'running' | RunEnding['status'];
  readonly attempts: number;
  readonly acceptedAt: number;
  readonly settledAt?: number;
  /** Set on a queued run that waits out a fault. It is looked at again by `until` at the latest. */
  readonly waiting?: Wait & { readonly until: number };
  /** Set on a failed run: whether its message was kept, so that `retry` can queue it again. */
  readonly retryable?: boolean;
  /** Set on a failed run whose waiting caller was told of the failure. */
  readonly told?: boolean;
}

/** The jobs that are owed, each counted once. */
export interface Backlog {
  readonly queued: number;
  readonly running: number;
  /** Those that wait out a fault. */
  readonly waiting: number;
  /** When the job that has been in the queue longest was accepted. */
  readonly oldestAcceptedAt?: number;
}

export interface RunQuery {
  /** `owed` is all that are queued or running, those that wait out a fault included. */
  readonly status: 'failed' | 'owed';
  readonly sessionKey?: string;
  /** The `next` of the page before. */
  readonly after?: string;
  readonly limit: number;
}

export interface RunPage {
  /** In the order in which they were accepted. Among those owed, one that was queued again comes last. */
  readonly runs: readonly RunRecord[];
  /** Absent on the last page. */
  readonly next?: string;
}

export interface ExplanationQuery {
  /** `disagreed` is the runs in which a shadow disagreed with what happened. */
  readonly of: 'all' | 'disagreed' | { readonly runId: string } | { readonly sessionKey: string };
  readonly limit: number;
}

export interface ExplainedRun extends RunExplanation {
  /** Absent for a subagent that is no job. */
  readonly record?: RunRecord;
}

export interface StoppedJobs {
  readonly runIds: readonly string[];
  /** Whether some gateway has a job of the session in hand. */
  readonly running: boolean;
}

/** A durable queue, first in and first out within each session. A method rejects when the storage fails. */
export interface Inbox {
  /**
   * Stores all the jobs, in order, or none. Once it resolves they are on disk. Gives their run ids: for a known
   * idempotency key, the first job's. Rejects with `FullError` if the new ones would pass `maxJobs`, or their
   * session's share of it, unless they are all approvals' questions and answers.
   * If that first job has failed, the new one is queued in its place, with the first one's run id and session.
   */
  add(jobs: readonly Job[]): Promise<readonly string[]>;
  /**
   * Takes up to `most` jobs, each the oldest of a session that has none claimed: those of high priority first, and then
   * by age. A job has the priority of any that is queued behind it. It does not wait for any.
   */
  claim(most: number, only?: 'normal'): Promise<readonly ClaimedJob[]>;
  /**
   * Records the end, erases the message and frees the session. False, with nothing changed, if the claim is over.
   * With `keepFailed`, a failed job's message stays for as long as its record.
   */
  settle(claim: ClaimedJob, ending: RunEnding, options?: { readonly keepFailed?: boolean }): Promise<boolean>;
  /** Puts the job back at the head of its session. The attempt does not count. */
  release(claim: ClaimedJob): Promise<void>;
  status(runId: string): Promise<RunRecord | undefined>;
  /** Forgets the runs that settled before this time, with their idempotency keys and explanations. */
  prune(before: number): Promise<void>;
  list(query: RunQuery): Promise<RunPage>;
  /** Queues a failed job again, under its own id. `erased` means that its message was not kept. Rejects as `add` does. */
  retry(runId: string): Promise<'queued' | 'unknown' | 'not_failed' | 'erased'>;
  /**
   * Deletes a session's jobs and its runs' records and explanations, and gives the number of runs.
   * A claim on one of them is over. With `runId`, only that run of the session.
   */
  forget(sessionKey: string, runId?: string): Promise<number>;
  /** The runs, owed or settled, that have this session as their `ownSession` or `parentSession`. */
  linkedTo(sessionKey: string): Promise<readonly RunRecord[]>;
  /** Erases `content`, `reason`, `data` and explanations from the settled runs whose turns ran in a session. Keys stay. */
  eraseReplies(sessionKey: string): Promise<void>;
  /** Sets `told` on a run that has failed, until it is queued again. */
  markTold(runId: string): Promise<void>;
  /** Adds to the explanations of distinct runs, owed or settled. One whose `keptWith` is not on record is left out. */
  explain(runs: readonly RunExplanation[]): Promise<void>;
  /** Newest first, by their first act. */
  explanations(query: ExplanationQuery): Promise<readonly ExplainedRun[]>;
  backlog(): Promise<Backlog>;
  /** Like `release`, but neither the job nor those behind it in its session are given out during the pause. */
  postpone(claim: ClaimedJob, postponement: Postponement): Promise<void>;
  /** The gates that postponed jobs are behind. */
  gates(): Promise<readonly string[]>;
  /** Ends the pause of up to `most` jobs behind a gate, those with the fewest `tries` first, and then by priority. */
  wake(gate: string, most: number): Promise<void>;
  /** Settles a session's jobs that are `fromPerson` or wait out a fault, but not one that is claimed. */
  stopQueued(sessionKey: string, ending: RunEnding): Promise<StoppedJobs>;
}

export interface InboxOptions {
  /** Jobs that may be queued or running. Default 100,000. A session may take nine tenths of what the others leave. */
  readonly maxJobs?: number;
}

export const DEFAULT_MAX_JOBS = 100_000;

/** What gateways tell each other, as plain JSON of any size. */
export type Notice =
  | AgentEvent<'reply_delta' | 'reply_end'>
  | { readonly type: 'approval'; readonly runId: string; readonly id: string; readonly toolName: string }
  | { readonly type: 'run_start'; readonly runId: string }
  | { readonly type: 'run_end'; readonly runId: string; readonly ending: RunEnding }
  | ({ readonly type: 'answer' } & ApprovalAnswer)
  | { readonly type: 'stop'; readonly job: Job }
  | ({ readonly type: 'written' } & Pick<InboundMessage, 'sessionKey' | 'channel' | 'to' | 'threadId'>)
  | { readonly type: 'forgotten'; readonly sessionKeys: readonly string[] };

/** Nothing durable depends on it: a notice may be lost while a connection is down. */
export interface Bus {
  /** Reaches every other gateway, in the order of publishing, and not this one. It never throws. */
  publish(notice: Notice): void;
  /** Hot: the other gateways' notices. It is live by the time that the backend has opened, and never fails. */
  readonly notices$: Observable<Notice>;
}

/** How far a chat has been read. With no `chat`, how far all of a channel's chats have. */
export interface Bookmark {
  readonly chat?: string;
  /** Milliseconds since 1970, which may have a fraction. */
  readonly at: number;
}

/** Where to go on reading a chat channel after a time in which nobody listened. */
export interface Bookmarks {
  /** Newest first. */
  list(channel: string): Promise<readonly Bookmark[]>;
  /** It never moves a bookmark back. */
  advance(channel: string, bookmark: Bookmark): Promise<void>;
  /** Forgets the chats whose bookmarks are older than this time. A channel's own bookmark stays. */
  prune(before: number): Promise<void>;
}

/** All that a gateway keeps. Only gateways that share their work have a `bus`, a `store` and `counters`. */
export interface Backend {
  readonly inbox: Inbox;
  readonly systemEvents: SystemEvents;
  readonly approvals: PendingApprovals;
  readonly bookmarks: Bookmarks;
  readonly bus?: Bus;
  /**
   * Cold: emits true when this gateway has become the only one to hold the name, and false when it may have lost it.
   * Unsubscribing gives it up. It never fails. The gateway that holds a chat channel's name listens to that channel.
   */
  lead(name: string): Observable<boolean>;
  /** For the agent, in place of the state folder. `open` is given a claimed job's `runId`. */
  readonly store?: Store;
  readonly counters?: Counters;
  /** When `store` last forgot each of these keys, without those that it never did. It makes up for missed notices. */
  readonly forgottenAt?: (sessionKeys: readonly string[]) => Promise<ReadonlyMap<string, number>>;
  close(): Promise<void>;
}
