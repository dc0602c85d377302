import type { Logger } from '../../../operators/types.js';
import { atOnce } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import type { ApprovalDecision } from '../../hooks/results.js';
import type { Params } from '../../messages/messages.js';

export interface ApprovalRequest {
  readonly id: string;
  readonly toolName: string;
  readonly toolCallId: string;
  /** Exactly what the tool will run with. */
  readonly params: Readonly<Params>;
  /**
   * `params` as a person may see them, masked. Our agent gives them if the turn waits for the answer, or has tool events,
   * unless a write point has vetoed them.
   */
  readonly shownParams?: Readonly<Params>;
  readonly title: string;
  readonly description: string;
  /** Those two as they may be posted in a chat, if a plugin hides some of them. */
  readonly shown?: { readonly title: string; readonly description: string };
  readonly severity: 'info' | 'warning' | 'critical';
  readonly allowedDecisions: readonly ApprovalDecision[];
  readonly timeoutMs: number;
  readonly pluginId: string;
  readonly sessionKey: string;
  readonly runId: string;
  /** No turn waits for it. `agent.answer` answers it, until `expiresAt`. */
  readonly deferred?: true;
  readonly expiresAt?: number;
}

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
