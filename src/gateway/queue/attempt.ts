import { timer } from 'rxjs';
import type { Fault } from '../../guard/turn/fault.js';
import type { JobTerms } from '../../agent/turn/job.js';
import { STORAGE_FAULT, type ClaimedJob, type Ending, type Postponement } from './backend.js';
import type { Runner } from './runner.js';
import type { Waits } from './waits.js';

const OVERDUE = Symbol('overdue');

/** What becomes of a claim: the job ends, or is postponed, or with `undefined` goes back to be resumed. */
export type Fate = Ending | Postponement | undefined;

export interface AttemptOptions extends Pick<JobTerms, 'spawn'> {
  readonly runner: Runner;
  readonly waits: Waits;
}

/**
 * Whether it has failed before, and has left entries that a reset would hide. One that waits for the store may have
 * left none, and a `/new` that was queued ahead of it must not have it refused.
 */
const ranBefore = ({ requeued, wait }: ClaimedJob): boolean =>
  requeued === true || (wait !== undefined && wait.tries > 0 && wait.of !== 'store');

/** Runs a claimed job once. */
export async function attempt(claim: ClaimedJob, controller: AbortController, options: AttemptOptions): Promise<Fate> {
  const { runner, waits, spawn } = options;
  const { job, acceptedAt, lost } = claim;
  const { signal } = controller;
  const mayWait = (): boolean => waits.timeLeft(claim) > 0;
  let failure: { readonly fault: Fault; readonly retried: boolean } | undefined;
  const willRetry = (fault: Fault): boolean => (failure ??= { fault, retried: mayWait() }).retried;

  const deadline = job.timeoutMs ? timer(job.timeoutMs).subscribe(() => controller.abort(OVERDUE)) : undefined;
  const terms = { willRetry, acceptedAt, again: ranBefore(claim), spawn };
  let ending = await runner.run(job, { signal, mayWait, terms, willWait: () => failure?.retried === true });
  deadline?.unsubscribe();

  if (ending.status === 'aborted' && signal.aborted && !failure?.retried) {
    if (signal.reason === OVERDUE) return { ...ending, reason: `The turn took longer than ${job.timeoutMs} ms` };
    if (lost?.reason !== STORAGE_FAULT || !waits.enabled) return undefined;
    ending = { status: 'failed', code: 'store_failed', reason: STORAGE_FAULT.message };
    willRetry({ of: 'store' });
  }
  waits.note(claim, ending, failure?.fault);
  return failure?.retried ? waits.after(claim, ending, failure.fault) : ending;
}
