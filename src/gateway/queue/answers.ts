// Answers to deferred approvals, as jobs.
import type { ApprovalAnswer } from '../../agent/turn/job.js';
import type { DeferredApproval } from '../../agent/approvals/deferred-call.js';
import type { Inbox, RunQuery } from './backend.js';
import { newRunId, type Jobs } from './jobs.js';
import { LARGEST_PAGE, runsIn } from './listings.js';

/** By approval id: the latest of these runs that answers it. */
async function answersIn(inbox: Inbox, query: Pick<RunQuery, 'status' | 'sessionKey'>): Promise<Map<string, string>> {
  const answers = new Map<string, string>();
  for await (const run of runsIn(inbox, query)) if (run.answers !== undefined) answers.set(run.answers, run.runId);
  return answers;
}

/** The keys of the sessions that have an answer queued or running. */
export async function beingAnswered(inbox: Inbox): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const run of runsIn(inbox, { status: 'owed' })) if (run.answers !== undefined) keys.add(run.sessionKey);
  return keys;
}

/** Leaves out those whose answer is queued or running. */
export async function unanswered(inbox: Inbox, approvals: readonly DeferredApproval[]): Promise<DeferredApproval[]> {
  if (approvals.length === 0) return [];
  const keys = new Set(approvals.map(({ message }) => message.sessionKey));
  const [only] = keys.size === 1 ? keys : [];
  const { runs, next } = await inbox.list({ status: 'owed', sessionKey: only, limit: LARGEST_PAGE });
  const answered = new Set(runs.map(({ answers }) => answers));
  // The inspector asks twice a second, so a long backlog is not read whole.
  for (const sessionKey of next === undefined ? [] : keys) {
    for (const id of (await answersIn(inbox, { status: 'owed', sessionKey })).keys()) answered.add(id);
  }
  return approvals.filter(({ id }) => !answered.has(id));
}

/**
 * Stores the job, and gives its run id, or nothing if another answer came first.
 *
 * An answer may end and leave the approval pending, as after a gate's veto. So the idempotency key names the answer
 * before: those that are given at the same moment share a key, and one that follows a settled one has a new key.
 */
export async function queueAnswer(
  jobs: Jobs,
  { id, message }: DeferredApproval,
  answer: ApprovalAnswer,
  isPending: () => Promise<boolean>,
): Promise<string | undefined> {
  const { inbox } = jobs.backend;
  const { sessionKey } = message;
  const job = { runId: newRunId(), message, answer: { ...answer, at: Date.now() } };
  if ((await answersIn(inbox, { status: 'owed', sessionKey })).has(id)) return undefined;
  // The key of one that failed must not be used again: that would be a redelivery, and run it a second time.
  let before = (await answersIn(inbox, { status: 'failed', sessionKey })).get(id);
  while (await isPending()) {
    const [first = job.runId] = await jobs.add([{ ...job, idempotencyKey: `answer:${id}:${before ?? ''}` }]);
    if (first === job.runId) return first;
    if ((await inbox.status(first))?.settledAt === undefined) return undefined;
    before = first;
  }
  return undefined;
}
