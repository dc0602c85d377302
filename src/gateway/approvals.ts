import { defer, filter, finalize, from, ignoreElements, map, merge, Subject, take, tap, type Observable } from 'rxjs';
import { runDetached } from '../async/detached.js';
import type { Logger } from '../../operators/types.js';
import type { ApprovalRequest } from '../guard/turn/events.js';
import type { ApprovalDecision } from '../hooks/results.js';
import type { PendingApprovals } from './queue/backend.js';
import type { Notices } from './queue/notices.js';

/** Carries a turn's question to the operator, and the answer back. */
export class Approvals {
  /** Emits when one of this gateway's turns starts to wait. */
  readonly asked$ = new Subject<void>();
  /** The approvals that this gateway's turns wait for. */
  waiting = 0;

  constructor(
    private readonly notices: Notices,
    private readonly logger: Logger,
    private readonly pending: PendingApprovals,
  ) {}

  /** Cold: emits the answer. Unsubscribing withdraws the question. */
  ask(request: ApprovalRequest): Observable<ApprovalDecision> {
    return defer(() => {
      const { id, runId, toolName } = request;
      const added = this.pending.add(request);
      this.waiting++;
      this.asked$.next();
      const announce = (): void => {
        this.logger.info?.(`A call to ${toolName} waits for approval ${id}`);
        this.notices.tell({ type: 'approval', runId, id, toolName }, true);
      };
      return merge(this.notices.about(id), from(added).pipe(tap(announce), ignoreElements())).pipe(
        filter((notice) => notice.type === 'answer'),
        take(1),
        map(({ decision }) => decision),
        finalize(() => {
          this.waiting--;
          runDetached(`Withdrawing approval ${id}`, this.logger, () => added.then(() => this.pending.remove(id)));
        }),
      );
    });
  }

  list(): Promise<readonly ApprovalRequest[]> {
    return this.pending.list();
  }

  /** False if no turn waits for it any more. */
  async answer(id: string, decision: ApprovalDecision): Promise<boolean> {
    if (!(await this.pending.remove(id))) return false;
    this.notices.tell({ type: 'answer', id, decision }, true);
    return true;
  }

  /** Withdraws what these sessions have asked, also on a gateway that has died since. */
  async forget(sessionKeys: readonly string[]): Promise<void> {
    for (const { id, sessionKey } of await this.list())
      if (sessionKeys.includes(sessionKey)) await this.pending.remove(id);
  }

  /** Withdraws what a run asked before its gateway died. Nobody is listening for those answers. */
  async expire(runId: string): Promise<void> {
    for (const request of await this.list()) if (request.runId === runId) await this.pending.remove(request.id);
  }
}
