import { asyncScheduler } from 'rxjs';
import type { Dispatcher } from '../../hooks/dispatcher.js';
import type { Scope } from '../../guard/turn/scope.js';
import { Admission } from '../scheduling/admission.js';
import type { Schedule } from '../scheduling/schedule.js';
import type { Terms } from '../scheduling/terms.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Spawned } from '../turn/job.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { Stage } from '../turn/turn.js';
import { subagentOutcomeOf } from './result.js';

/** One child's turn, and the points that tell of it. */
export class Subagent {
  constructor(
    private readonly schedule: Schedule,
    /** Its parent's. */
    private readonly scope: Scope,
    private readonly spawned: Spawned,
    private readonly runId: string,
  ) {}

  /** `onStart` is called between the telling of its start and the start itself. */
  run(
    pipe: Stage,
    message: InboundMessage,
    terms: Terms,
    then: (outcome: Outcome) => void,
    onStart?: () => void,
  ): void {
    const { schedule, scope, runId } = this;
    const { descendants } = schedule;
    const { spawning, toolCallId, parent } = this.spawned;
    const about = { childRunId: runId, childSessionKey: spawning.childSessionKey };
    const progress = { runId, childSessionKey: spawning.childSessionKey, requester: spawning.requester };
    const job = { ...terms.job, parentSession: parent.sessionKey };
    const child: Admission = new Admission(schedule, message, pipe, { ...terms, runId, child: true, job }, (result) => {
      const outcome = subagentOutcomeOf(result);
      for (const ancestor of child.lineage) {
        const others = descendants.get(ancestor);
        if (others?.delete(child) && others.size === 0) descendants.delete(ancestor);
      }
      scope.emitter.emit('subagent_end', { ...about, outcome });
      this.tell(scope.points.subagent_progress, { phase: 'ended', ...progress, outcome });
      then(result);
    });
    scope.emitter.emit('subagent_start', { ...about, toolCallId });
    this.tell(scope.points.subagent_progress, { phase: 'started', ...progress });
    onStart?.();
    // Only now, or a handler above that aborts the session would end the child before it was told to have started.
    for (const ancestor of child.lineage)
      descendants.set(ancestor, (descendants.get(ancestor) ?? new Set()).add(child));
    child.enter();
  }

  tellSpawned(): void {
    this.tell(this.scope.points.subagent_spawned, { ...this.spawned.spawning, runId: this.runId });
  }

  /** Its result has been handed on. */
  tellEnded(result: Outcome): void {
    const outcome = subagentOutcomeOf(result);
    this.tell(this.scope.points.subagent_ended, {
      targetSessionKey: this.spawned.spawning.childSessionKey,
      targetKind: 'subagent',
      runId: this.runId,
      reason: result.status,
      outcome,
      ...(outcome !== 'ok' && { error: result.reason ?? result.status }),
      endedAt: asyncScheduler.now(),
    });
  }

  /** The child may outlive its parent's turn, so these handlers do not share its signal. */
  private tell<Event>(point: Dispatcher<Event, undefined>, event: NoInfer<Event>): void {
    const { spawning, toolCallId, parent } = this.spawned;
    const about = { childSessionKey: spawning.childSessionKey, requesterSessionKey: parent.sessionKey, toolCallId };
    this.scope.with(about).fireEnd(point, () => event);
  }
}
