import type { Broadcast } from '../../hooks/broadcast.js';
import type { AgentEvent, EventBody } from './events.js';

export type EventListener = (event: AgentEvent) => void;

/** Emits the events of one turn, to the agent's `events$` and to the turn's own listener. */
export class Emitter {
  constructor(
    private readonly events: Broadcast<AgentEvent>,
    private readonly runId: string,
    private readonly sessionKey: string,
    /** The agent that is acting now. */
    public agentId: string,
    /** Hears none of the raw events. */
    public listener?: EventListener,
  ) {}

  /** Whether a tap is there to hear raw events. */
  get watched(): boolean {
    return this.events.observed;
  }

  emit<Type extends AgentEvent['type']>(type: Type, body: EventBody<Type>): void {
    if (this.listener ?? this.watched) this.events.emit(this.event(type, body), this.listener);
  }

  /** For what has passed no guard. */
  emitRaw<Type extends AgentEvent['type']>(type: Type, body: EventBody<Type>): void {
    if (this.watched) this.events.emit(this.event(type, body));
  }

  /** `emit` and `emitRaw` for the two events that there are hundreds of in a turn. */
  emitReplyDelta(messageId: string, text: string): void {
    const { runId, sessionKey, agentId } = this;
    this.events.emit({ type: 'reply_delta', runId, sessionKey, agentId, messageId, text }, this.listener);
  }

  emitModelDelta(callId: string, text: string): void {
    const { runId, sessionKey, agentId } = this;
    if (this.watched) this.events.emit({ type: 'model_delta', runId, sessionKey, agentId, callId, text });
  }

  private event(type: AgentEvent['type'], body: object): AgentEvent {
    return { type, runId: this.runId, sessionKey: this.sessionKey, agentId: this.agentId, ...body } as AgentEvent;
  }
}
