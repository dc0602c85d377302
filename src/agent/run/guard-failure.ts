// What becomes of a turn whose guard did not answer.
import { messageOf } from '../../errors/errors.js';
import type { GuardFailure } from '../../../operators/types.js';
import { markFault, isTransient } from '../../guard/turn/fault.js';
import { ofStore, withCode } from '../../guard/turn/outcome.js';
import type { Run } from './run.js';

/** The failure as a turn's error, marked as a fault if it may pass. `passing: true` says that a store is down. */
export function guardError({ pluginId, error: cause }: GuardFailure): Error {
  const { passing, retryAfterMs } = Object(cause) as { passing?: unknown; retryAfterMs?: unknown };
  const error = new Error(`The guard from ${pluginId} failed: ${messageOf(cause)}`, { cause });
  if (passing === true) return ofStore(error);
  if (isTransient(cause)) markFault(Object.assign(error, { retryAfterMs }), 'guard', pluginId);
  return withCode('guard_failed', error);
}

/** Whether the turn is a job that should wait, and ask this guard again, in place of taking its failure for a no. */
const isWorthRetry = ({ placement }: Run, failure: GuardFailure): boolean =>
  placement.job?.willRetry !== undefined && isTransient(failure.error);

/** For the guard of a call: if the job is to wait once this step is stored, gives what the model then reads. */
export function postponeCall(run: Run, failure: GuardFailure | undefined): string | undefined {
  if (!failure || !isWorthRetry(run, failure)) return undefined;
  run.done.guardFault ??= failure;
  return 'The call did not run, since its guard was down. Call it again if it is still needed.';
}

export function throwIfWorthRetry(run: Run, failure: GuardFailure | undefined): void {
  if (failure && isWorthRetry(run, failure)) throw guardError(failure);
}

/** The code of a turn that was stopped: by a veto, or by a guard's failure. Throws if its job should wait instead. */
export function stopCode(run: Run, failure: GuardFailure | undefined, ofVeto: string): string {
  throwIfWorthRetry(run, failure);
  return failure ? 'guard_failed' : ofVeto;
}
