import { atOnce } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import type { Logger } from '../../../operators/types.js';
import type { ApprovalRequest } from './approval-request.js';

/** Whether the person in the chat may answer this. Not unless the app says so, and their yes never means always. */
export function clientMayAnswer(
  request: ApprovalRequest,
  canApprove: boolean | ((request: ApprovalRequest) => boolean) | undefined,
  logger: Logger,
): boolean {
  if (canApprove === undefined || !request.allowedDecisions.includes('allow-once')) return false;
  try {
    const verdict: unknown = typeof canApprove === 'function' ? atOnce('it', canApprove(request)) : canApprove;
    if (typeof verdict === 'boolean') return verdict;
    throw new TypeError(`it must give true or false at once, and gave a value of type ${typeof verdict}`);
  } catch (error) {
    logger.error(`canApprove failed, so the client is not asked: ${messageOf(error)}`);
    return false;
  }
}
