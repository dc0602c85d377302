import * as z from 'zod';
import { unlessStoreLacks } from '../../../agent/sessions.js';
import type { ApprovalRequest } from '../../../guard/turn/events.js';
import { approvalDecision, type ApprovalDecision } from '../../../hooks/results.js';
import type { DeferredApproval } from '../../../agent/approvals/deferred-call.js';
import { queueAnswer, unanswered } from '../../queue/answers.js';
import { HttpError } from '../../../http/body.js';
import { bodyOf, fromStore, startedOf, type Route, type Services } from './route.js';

const answerBody = z.strictObject({ decision: approvalDecision });

const notPending = (): HttpError => new HttpError(404, 'no such approval is pending');

/** A decision that is not on offer does not use up the id. */
function checkOffered({ allowedDecisions }: ApprovalRequest, decision: ApprovalDecision): void {
  if (allowedDecisions.includes(decision)) return;
  throw new HttpError(400, `decision must be one of ${allowedDecisions.join(', ')}`);
}

/** Both kinds of approval, as one list. `answer` rejects with an `HttpError`. */
export function approvalDesk(services: Services): {
  readonly list: () => Promise<ApprovalRequest[]>;
  readonly answer: (id: string, decision: ApprovalDecision) => Promise<{ runId?: string }>;
} {
  const { jobs, approvals } = services;
  const deferred = (sessionKey?: string): Promise<readonly DeferredApproval[]> =>
    fromStore(async () => (await unlessStoreLacks(services.started()?.agent.approvals(sessionKey))) ?? []);

  async function list(): Promise<ApprovalRequest[]> {
    const waiting = await approvals.list();
    return [...waiting, ...(await unanswered(jobs.backend.inbox, await deferred()))];
  }

  async function answer(id: string, decision: ApprovalDecision): Promise<{ runId?: string }> {
    const waiting = (await approvals.list()).find((one) => one.id === id);
    if (waiting) {
      checkOffered(waiting, decision);
      if (await approvals.answer(id, decision)) return {};
      throw notPending();
    }
    // Before the start, a deferred one may be pending all the same.
    startedOf(services);
    const approval = (await deferred()).find((one) => one.id === id);
    if (!approval) throw notPending();
    checkOffered(approval, decision);
    const isPending = async (): Promise<boolean> => (await deferred(approval.sessionKey)).some((one) => one.id === id);
    const runId = await queueAnswer(jobs, approval, decision, isPending);
    if (runId === undefined) throw notPending();
    return { runId };
  }

  return { list, answer };
}

export function approvalRoutes(services: Services): Route[] {
  const { jobs } = services;
  const { list, answer } = approvalDesk(services);
  return [
    ['GET', /^\/api\/approvals$/, async () => Response.json({ approvals: await jobs.ask(list) })],
    [
      'POST',
      /^\/api\/approvals\/([^/]+)$/,
      async (request, id) => {
        const { decision } = await bodyOf(request, answerBody);
        return Response.json({ ok: true, ...(await jobs.ask(() => answer(id, decision))) });
      },
    ],
  ];
}
