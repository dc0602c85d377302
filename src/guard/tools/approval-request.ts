import type { ApprovalDecision } from '../../hooks/results.js';
import type { Params } from '../../messages/messages.js';

export interface ApprovalRequest {
  readonly id: string;
  readonly toolName: string;
  readonly toolCallId: string;
  /** Exactly what the tool will run with. */
  readonly params: Readonly<Params>;
  /** `params` as the `tool_call` event has them, masked. Only a turn with tool events gives them. */
  readonly shownParams?: Readonly<Params>;
  readonly title: string;
  readonly description: string;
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
