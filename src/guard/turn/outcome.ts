import { tap, type MonoTypeOperatorFunction } from 'rxjs';
import type { AttributedDecision, GuardFailure } from '../../../operators/types.js';
import { messageOf } from '../../errors/errors.js';
import type { Usage } from '../../messages/usage.js';
import type { ApprovalRequest } from './approval-request.js';
import { markFault } from './fault.js';

export type TurnStatus =
  /** Answered, by the model, a command or a handler. */
  | 'replied'
  /** A plugin took the message. */
  | 'claimed'
  /** Stopped before the model. */
  | 'blocked'
  /** A review or an outbound hook stopped the reply. */
  | 'cancelled'
  /** An operator in the turn's pipe emitted nothing. */
  | 'dropped'
  | 'aborted'
  /** Never started: a limit, or a closed agent. */
  | 'rejected'
  | 'failed';

/** An open set: later releases add codes, and `settle` takes any. */
export type OutcomeCode =
  | Exclude<TurnStatus, 'replied' | 'rejected' | 'failed'>
  | 'gate_veto'
  | 'write_veto'
  | 'request_veto'
  | 'outbound_veto'
  | 'review_veto'
  | 'guard_failed'
  | 'malformed'
  | 'too_large'
  | 'too_deep'
  | 'ancestor_session'
  | 'unknown_agent'
  | 'closed'
  | 'queue_full'
  | 'session_queue_full'
  | 'too_many_handlers'
  | 'session_reset'
  | 'unknown_turn'
  | 'repeated'
  | 'replaced'
  | 'not_pending'
  | 'not_on_offer'
  | 'awaiting_approval'
  | 'joined'
  | 'model_failed'
  | 'context_overflow'
  | 'request_refused'
  | 'no_answer'
  | 'stuck'
  | 'invalid_output'
  | 'delivery_failed'
  | 'store_failed'
  | 'step_limit'
  | 'invalid_edit'
  | 'error'
  | (string & {});

/** A call whose tool was started. One that is `interrupted` may or may not have taken effect. */
export interface RanCall {
  readonly toolName: string;
  readonly toolCallId: string;
  readonly status: 'ok' | 'error' | 'interrupted';
}

export interface Outcome<Output = unknown> {
  readonly status: TurnStatus;
  readonly runId: string;
  /** Says more exactly why, for a program to act on. Every status but `replied` has one. */
  readonly code?: OutcomeCode;
  /** The final text, as delivered. */
  readonly content?: string;
  /** With the `output` option: what its schema made of `content`. */
  readonly output?: Output;
  /** Summed over all the turn's model calls, if the model reported any. */
  readonly usage?: Usage;
  /** Set if the reply is not whole: the model ran out of output tokens, or its provider stopped it. */
  readonly stopReason?: 'length' | 'refusal';
  /** The tools that ran, if any did, however the turn ended. Those of subagents that it waited for are among them. */
  readonly calls?: readonly RanCall[];
  /** The deferred approvals that the turn has left pending. Their `params` have passed no outbound hook. */
  readonly approvals?: readonly ApprovalRequest[];
  /** For the operator: it has passed no outbound hook. Its wording may change, so have a program read `code`. */
  readonly reason?: string;
  /** From the claim. */
  readonly data?: unknown;
}

/** A guard's no to a whole turn, or to a request. */
export interface Stop {
  readonly action: 'deny';
  readonly code: OutcomeCode;
  /** For the operator. */
  readonly reason: string;
  readonly pluginId: string;
  /** For the sender. */
  readonly message?: string;
  readonly failure?: GuardFailure;
}

export const stopBy = (
  { stoppedBy: pluginId = 'anonymous', failure }: AttributedDecision<unknown, unknown>,
  code: OutcomeCode,
  reason: string | undefined,
): Stop => ({
  action: 'deny',
  code: failure ? 'guard_failed' : code,
  reason: reason || `Blocked by ${pluginId}`,
  pluginId,
  failure,
});

/** Whether a turn that ended with this code owes its sender the error notice, though it did not fail. */
export const wantsNotice = (code: OutcomeCode | undefined): boolean =>
  code === 'guard_failed' || code === 'request_veto';

/** Why a turn may not start. */
export type Refusal = Required<Pick<Outcome, 'code' | 'reason'>>;

/** Kept beside the errors, so that a user's `catchError` gets the very error that was thrown. */
const codes = new WeakMap<object, OutcomeCode>();

/** Notes the code that a turn has if this error ends it. The first code given, nearest the cause, stays. */
export function withCode<Thrown>(code: OutcomeCode, error: Thrown): Thrown {
  if (typeof error === 'object' && error !== null && !codes.has(error)) codes.set(error, code);
  return error;
}

export function ofStore<Thrown>(error: Thrown): Thrown {
  markFault(error, 'store');
  return withCode('store_failed', error);
}

/** Marks a failure as the store's. */
export const fromStore = <Value>(): MonoTypeOperatorFunction<Value> => tap({ error: ofStore });

export const codeOf = (error: unknown): OutcomeCode => codes.get(error as object) ?? 'error';

export const failure = (runId: string, error: unknown): Outcome => ({
  status: 'failed',
  runId,
  code: codeOf(error),
  reason: messageOf(error),
});

const BUSY: readonly (OutcomeCode | undefined)[] = ['too_many_handlers', 'queue_full', 'session_queue_full', 'closed'];

/** Whether it is a refusal that says nothing against the message itself. */
export const wasBusy = ({ status, code }: Outcome): boolean => status === 'rejected' && BUSY.includes(code);
