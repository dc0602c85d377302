// Deferred approvals, from outside the turn that asked.
import { asyncScheduler, firstValueFrom, map, of } from 'rxjs';
import { within } from '../async/wait.js';
import { approvalDecision, approvalReply, type ApprovalDecision, type ApprovalReply } from '../hooks/results.js';
import { checkOptions } from '../messages/options.js';
import { keyStartsWith } from '../sessions/listing.js';
import { storeBound } from '../sessions/lock.js';
import type { DeferredCall, KeyFilter } from '../sessions/store.js';
import { NOT_PENDING } from './approvals/answering.js';
import { fromStored, hasExpired, pendingIn, type DeferredApproval } from './approvals/deferred-call.js';
import type { Setup } from './run/setup.js';
import { Admission } from './scheduling/admission.js';
import { chore } from './scheduling/chore.js';
import type { Schedule } from './scheduling/schedule.js';
import { termsFrom, type SendOptions } from './scheduling/terms.js';
import { askStore, keyFilter, lacking } from './sessions.js';
import { parseInbound, type InboundMessage } from '../messages/inbound.js';
import type { Outcome } from '../guard/turn/outcome.js';
import type { Stage } from './turn/turn.js';

export interface AnswerOptions
  extends
    Pick<SendOptions, 'signal' | 'parent' | 'onEvent' | 'approve'>,
    Pick<InboundMessage, 'locals'>,
    Omit<ApprovalReply, 'decision'> {}

function read(
  { store }: Setup,
  sessionKey?: string,
  filter?: KeyFilter,
): readonly DeferredCall[] | PromiseLike<readonly DeferredCall[]> {
  if (!store.deferred) throw lacking('A deferred approval', 'deferred');
  return store.deferred(sessionKey, filter);
}

export async function pendingApprovals(setup: Setup, whose?: string | KeyFilter): Promise<DeferredApproval[]> {
  const [sessionKey, filter] =
    typeof whose === 'string' ? [whose] : [undefined, checkOptions('approvals', keyFilter, whose)];
  const calls = await askStore(setup, () => read(setup, sessionKey, filter));
  return calls.filter(keyStartsWith(filter?.prefix)).map(fromStored).flatMap(pendingIn);
}

/** Opens each session that has an expired call, since whoever opens a session settles those. Gives their number. */
export async function expireApprovals(schedule: Schedule, except?: ReadonlySet<string>): Promise<number> {
  const { setup } = schedule;
  const expired = (await askStore(setup, () => read(setup))).filter(
    (call) => !except?.has(call.sessionKey) && hasExpired(fromStored(call)),
  );
  let count = 0;
  for (const key of new Set(expired.map(({ sessionKey }) => sessionKey))) {
    const { status, reason = status } = await firstValueFrom(chore(schedule, key, () => of(undefined)));
    if (status === 'replied') count += expired.filter(({ sessionKey }) => sessionKey === key).length;
    else setup.registry.logger.error(`The expired approvals of ${key} are still stored: ${reason}`);
  }
  return count;
}

/** The stored call is read twice: here for its message, and by the turn, which holds the session, to decide. */
export function answer(
  schedule: Schedule,
  pipe: Stage,
  { sessionKey, id, decision }: { sessionKey: string; id: string; decision: ApprovalDecision },
  { locals, by, note, ...options }: AnswerOptions = {},
): Promise<Outcome> {
  const { setup } = schedule;
  return new Promise((resolve, reject) => {
    const nobody = parseInbound({ sessionKey, content: '' });
    if (!approvalDecision.safeParse(decision).success) {
      throw new TypeError(
        `The decision must be one of ${approvalDecision.options.join(', ')}, not ${JSON.stringify(decision)}`,
      );
    }
    const terms = {
      ...termsFrom(options, setup.registry),
      job: {
        answer: { id, ...checkOptions('answer', approvalReply, { decision, by, note }), at: asyncScheduler.now() },
      },
    };
    within(storeBound(setup.limits.storeMs), () => read(setup, sessionKey))
      .pipe(
        map((calls = []) => calls.map(fromStored).find(({ asks }) => asks.some(({ request }) => request.id === id))),
      )
      .subscribe({
        next(found) {
          const turn = new Admission(schedule, found ? { ...found.message, locals } : nobody, pipe, terms, resolve);
          if (found) turn.enter();
          else turn.reject(NOT_PENDING);
        },
        error: reject,
      });
  });
}
