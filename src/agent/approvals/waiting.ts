import type { ApprovalRequest } from '../../guard/turn/approval-request.js';

/** The approvals that turns are waiting for. */
export interface PendingApprovals {
  add(request: ApprovalRequest): Promise<void>;
  /** Oldest first, without those whose `timeoutMs` has passed. */
  list(): Promise<readonly ApprovalRequest[]>;
  /** True for exactly one caller, which makes an id single-use. */
  remove(id: string): Promise<boolean>;
}

/** Enough for one process, since such an approval does not outlive the turn that waits for it. */
export function memoryApprovals(): PendingApprovals {
  const requests = new Map<string, ApprovalRequest>();
  return {
    add: (request) => Promise.resolve(void requests.set(request.id, request)),
    list: () => Promise.resolve([...requests.values()]),
    remove: (id) => Promise.resolve(requests.delete(id)),
  };
}
