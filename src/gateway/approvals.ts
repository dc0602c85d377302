import { filter } from 'rxjs';
import type { Logger } from '../../operators/types.js';
import type { DeferredApproval } from '../agent/approvals/deferred-call.js';
import { Desk, type DeferredApprovals, type Shared } from '../agent/approvals/desk.js';
import { unlessStoreLacks } from '../agent/sessions.js';
import { fromStore, type RouteContext } from './http/operator/route.js';
import { queueAnswer, unanswered } from './queue/answers.js';
import type { Notices } from './queue/notices.js';

interface DeskOptions extends Pick<RouteContext, 'jobs' | 'started'> {
  readonly notices: Notices;
  readonly logger: Logger;
}

/** A desk that all gateways on a backend share. An answer to a deferred approval becomes a job, and gives its run id. */
export function gatewayDesk({ jobs, started, notices, logger }: DeskOptions): Desk<string> {
  const stored = (sessionKey?: string): Promise<readonly DeferredApproval[]> =>
    fromStore(async () => (await unlessStoreLacks(started()?.agent.approvals(sessionKey))) ?? []);
  const isPending = async ({ id, sessionKey }: DeferredApproval): Promise<boolean> =>
    (await stored(sessionKey)).some((one) => one.id === id);
  const deferred: DeferredApprovals<string> = {
    list: async (sessionKey) => unanswered(jobs.backend.inbox, await stored(sessionKey)),
    answer: (approval, answer) => queueAnswer(jobs, approval, answer, () => isPending(approval)),
  };
  const shared: Shared = {
    requests: jobs.backend.approvals,
    announce({ id, runId, toolName }) {
      logger.info?.(`A call to ${toolName} waits for approval ${id}`);
      notices.tell({ type: 'approval', runId, id, toolName }, true);
    },
    tell: (answer) => notices.tell({ ...answer, type: 'answer' }, true),
    answersTo: (id) => notices.about(id).pipe(filter((notice) => notice.type === 'answer')),
  };
  return new Desk(deferred, logger, shared);
}
