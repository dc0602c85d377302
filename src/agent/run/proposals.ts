import { toolCallsOf, type AssistantMessage, type ToolCallBlock } from '../../messages/messages.js';
import type { MessageEntry } from '../../sessions/store.js';
import { withCode } from '../../guard/turn/outcome.js';

/** One answer on its way through the pipe. It stays the same proposal when an operator edits it. */
export interface Proposal {
  /** An operator gave it, and no model call of this turn. */
  readonly supplied?: true;
  /** By call id: why the model's arguments cannot be used. */
  readonly malformed?: ReadonlyMap<string, string>;
  /** The answer as it flowed on, once it is stored. */
  stored?: { readonly response: AssistantMessage; readonly messageId: string };
}

export const sharesCall = (a: AssistantMessage, b: AssistantMessage): boolean =>
  toolCallsOf(a).some(({ id, name }) => toolCallsOf(b).some((call) => call.id === id && call.name === name));

/** The answers that have been put on a turn, and which of them counted. */
export class Proposals {
  /** Answers that were stored, or rejected by a review. Discarded ones are not among them. */
  readonly taken: AssistantMessage[] = [];
  /** The turn's own answer, once it is stored. A `retry` or a resumed turn is given this, and not a second one. */
  final?: Proposal;
  private steps = 0;
  private readonly known = new Map<AssistantMessage, Proposal>();

  constructor(private readonly mostSteps: number) {}

  of(response: AssistantMessage | undefined): Proposal | undefined {
    return response && this.known.get(response);
  }

  /** Notes that `response` is a form of `proposal`. */
  note(response: AssistantMessage, proposal: Proposal): void {
    this.known.set(response, proposal);
  }

  /** A proposal for an answer that an operator gave. It is a step, or a loop that supplies for ever would never end. */
  supply(): Proposal {
    this.checkRoom();
    this.countStep();
    return { supplied: true };
  }

  /**
   * The stored proposal that stands for `response`, if there is one. So a `retry`, a resumed turn or a second branch
   * never runs a call twice, nor gives the turn a second final answer.
   */
  storedFor(response: AssistantMessage): Proposal | undefined {
    const own = this.of(response) as Proposal;
    if (own.stored?.response === response) return own;
    // A model may use one id for the calls of every step, so its new answer is never taken for an old one.
    const candidates = own.supplied ? [...this.known.values()] : [own];
    return candidates.find(({ stored }) => stored && sharesCall(stored.response, response)) ?? this.final;
  }

  /** Throws if the turn has had all its steps. */
  checkRoom(): void {
    if (this.steps < this.mostSteps) return;
    throw withCode('step_limit', new Error(`The turn needed more than ${this.mostSteps} model calls (limits.steps)`));
  }

  countStep(): void {
    this.steps++;
  }

  /** Why a call's arguments cannot be used. It holds for a copy of the call too, unless an operator gave it others. */
  malformed(proposal: Proposal, call: ToolCallBlock): string | undefined {
    if (Object.keys(call.arguments).length > 0) return undefined;
    const sources = proposal.supplied ? [...this.known.values()] : [proposal];
    return sources.map(({ malformed }) => malformed?.get(call.id)).find(Boolean);
  }

  /** Takes up what an interrupted run of the same turn had stored. */
  resume(entries: readonly MessageEntry[]): void {
    for (const { message, messageId, runId } of entries) {
      this.final = undefined;
      if (message.role !== 'assistant') continue;
      this.note(message, (this.final = { stored: { response: message, messageId: messageId ?? runId } }));
      this.taken.push(message);
      this.countStep();
    }
  }
}
