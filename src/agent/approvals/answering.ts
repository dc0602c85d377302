import { frozenCopy } from '../../hooks/copy.js';
import { alike } from '../../hooks/trace.js';
import type { AssistantMessage, ToolCallBlock } from '../../messages/messages.js';
import type { Scope } from '../../guard/turn/scope.js';
import { REFUSALS } from '../../guard/tools/approval.js';
import type { Answered } from '../../guard/tools/run-tool.js';
import type { DeferredAnswer } from '../turn/job.js';
import type { Refusal } from '../../guard/turn/outcome.js';
import type { Deferrals } from './deferrals.js';
import { askerOf, hasExpired, type Deferral } from './deferred-call.js';
import { ownMessage } from '../turn/messages.js';

export const NOT_PENDING: Refusal = {
  code: 'not_pending',
  reason: 'No such approval is pending: it was answered, it expired, or the session was reset',
};

/** One person's answer to a deferred approval, in the turn that it starts. */
export class Answering {
  /** The call, once it is decided, as an answer for the pipe. */
  repeat?: AssistantMessage;
  private used = false;

  private constructor(
    private readonly deferrals: Deferrals,
    private readonly answer: DeferredAnswer,
    public deferral: Deferral,
  ) {}

  /** Finds the call that an answer is for, and changes nothing. */
  static of(deferrals: Deferrals, answer: DeferredAnswer, runId: string): Answering | Refusal {
    for (const one of deferrals.all) {
      const offered = one.asks.find(({ request }) => request.id === answer.id)?.request.allowedDecisions;
      if (!offered || (one.deniedIn !== runId && hasExpired(one, answer.at))) continue;
      if (offered.includes(answer.decision)) return new Answering(deferrals, answer, one);
      return { code: 'not_on_offer', reason: `The decision must be one of ${offered.join(', ')}` };
    }
    return NOT_PENDING;
  }

  /**
   * Sets `repeat`, unless the call has other askers to wait for. A denial holds at once. The last consent is used up
   * only with the call, so that a turn which does not get so far leaves it pending.
   */
  take(scope: Scope): void {
    const { deferrals, deferral: found } = this;
    const { id, decision } = this.answer;
    const requests = found.asks.map(({ request }) => request);
    const others = found.asks.filter(({ request }) => request.id !== id);
    const waits = decision !== 'deny' && others.length > 0;
    if (waits || (decision === 'deny' && found.deniedIn === undefined)) {
      const allowed = [...found.allowed, ...requests.filter((request) => request.id === id).map(askerOf)];
      this.deferral = waits ? { ...found, asks: others, allowed } : { ...found, deniedIn: scope.ctx.runId };
      deferrals.replace(found, this.deferral);
      for (const request of requests) {
        if (request.id === id || !waits) deferrals.resolve(scope, request, request.id === id ? decision : 'cancelled');
      }
    }
    if (!waits) this.repeat = frozenCopy(ownMessage(found.repeat));
  }

  /** What the answer makes of a call, if that is the decided one. With other arguments it is a new call. */
  forCall(scope: Scope, call: ToolCallBlock): Omit<Answered, 'use'> | undefined {
    const { repeat, params, allowed, asks, deniedIn } = this.deferral;
    if (this.used || call.id !== repeat.id) return undefined;
    if (deniedIn !== undefined) return { params, allowed, denial: REFUSALS.deny };
    if (call.name !== repeat.name || !alike(call.arguments, repeat.arguments)) return void this.use(scope);
    return { params, allowed: [...allowed, ...asks.map(({ request }) => request)] };
  }

  /** Erases the call, which is now to run or never will. */
  use(scope: Scope): void {
    const { deferrals, deferral, answer } = this;
    if (this.used) return;
    this.used = true;
    deferrals.replace(deferral);
    if (deferral.deniedIn === undefined)
      for (const { request } of deferral.asks) deferrals.resolve(scope, request, answer.decision);
  }
}
