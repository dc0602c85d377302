import { asyncScheduler } from 'rxjs';
import type { AgentEvent } from '../guard/turn/events.js';
import type { InboundMessage } from '../messages/inbound.js';
import type { LlmInputEvent, ToolCallEvent } from '../hooks/events.js';
import type { DetailedTrace } from '../hooks/trace.js';
import type { AgentMessage } from '../messages/messages.js';
import { asStored } from '../sessions/conform.js';
import {
  RECORDING_VERSION,
  type RecordedCall,
  type RecordedDecision,
  type RecordedStep,
  type RecordedTurn,
} from './recording.js';

export const SPAWN = 'sessions_spawn';

/** Of a rewritten message only what it says is the handler's doing; its timestamp differs on every run. */
function gistOf(answer: unknown): unknown {
  const { message } = Object(answer) as { message?: unknown };
  if (typeof message !== 'object' || message === null || !('role' in message)) return answer;
  const { role, content, summary, details } = message as Record<string, unknown>;
  return { ...(answer as object), message: { role, content, summary, details } };
}

/** One turn, while it is being recorded. */
export class TurnRecorder {
  history?: readonly AgentMessage[];
  tools: readonly string[] = [];
  deliveryFailed?: true;
  /** Subagents whose result may still go out in this turn's name. */
  readonly children = new Set<string | undefined>();
  private resumed?: true;
  private unreplayable?: RecordedTurn['unreplayable'];
  private overlapped = false;
  /** By call id: the model calls in flight. */
  private readonly asking = new Map<string, RecordedStep>();
  private outcome?: RecordedTurn['outcome'];
  private readonly time = new Date(asyncScheduler.now()).toISOString();
  private readonly steps: RecordedStep[] = [];
  private readonly decisions: RecordedDecision[] = [];
  private readonly asked = new Map<string, AgentEvent<'approval_requested'>['request']>();

  constructor(
    private readonly runId: string,
    readonly message: InboundMessage,
    private readonly agentId: string | undefined,
  ) {}

  /** The turn, once nothing more can happen in it. */
  get finished(): RecordedTurn | undefined {
    const { time, runId, message, history = [], tools, steps, decisions, outcome, deliveryFailed, resumed } = this;
    if (!outcome || this.children.size > 0) return undefined;
    const version = RECORDING_VERSION;
    return {
      version,
      time,
      runId,
      agentId: this.agentId,
      message,
      outcome,
      decisions,
      tools,
      steps,
      history,
      deliveryFailed,
      resumed,
      unreplayable: this.unreplayable,
    };
  }

  prompted({ tools = [], historyMessages }: LlmInputEvent): void {
    this.tools = tools.map(({ name }) => name);
    // Unless a compaction has shortened the history, the one message more is the turn's own prompt.
    if (this.steps.length === 0 && (this.history?.length ?? 0) > historyMessages.length) this.resumed = true;
  }

  hear(event: AgentEvent): void {
    switch (event.type) {
      case 'turn_end':
        return void (this.outcome = { status: event.outcome.status, content: event.outcome.content });
      case 'turn_input':
        return void (event.typed && (this.unreplayable = 'typed'));
      case 'handoff':
        return void (this.unreplayable = 'handed');
      case 'turn_steered':
        return void (this.unreplayable = 'steered');
      case 'model_start': {
        const step = { purpose: event.purpose, chunks: [], calls: [] };
        this.steps.push(step);
        return void this.asking.set(event.callId, step);
      }
      case 'model_delta':
        return void this.asking.get(event.callId)?.chunks.push({ type: 'text', text: event.text });
      case 'model_chunk':
        return void this.asking.get(event.callId)?.chunks.push(asStored(event.chunk));
      case 'model_end':
        return this.endStep(event);
      case 'tool_start':
        return this.startCall(event);
      case 'approval_requested':
        if (event.request.deferred) this.unreplayable = 'deferred';
        this.asked.set(event.request.id, event.request);
        return this.note(event.request.toolCallId, { params: event.request.params });
      case 'approval_resolved': {
        if (!this.asked.has(event.id)) this.unreplayable = 'deferred';
        const { toolCallId, pluginId = '' } = this.asked.get(event.id) ?? {};
        return void this.call(toolCallId)?.approvals.push({ pluginId, resolution: event.resolution });
      }
      case 'tool_output': {
        const { toolCallId, content, isError, details } = event.result;
        return this.note(toolCallId, { params: event.params, result: { content, isError, details } });
      }
      case 'tool_end':
        if (event.toolName === SPAWN && event.status === 'ok' && !this.call(event.toolCallId)?.childRunId) {
          this.unreplayable = 'queued';
        }
        return this.note(event.toolCallId, { status: event.status });
      case 'subagent_start':
        // A job may end on another gateway, so nothing waits for it.
        if (this.unreplayable === 'queued') return;
        this.children.add(event.childRunId);
        return this.note(event.toolCallId, { childRunId: event.childRunId });
    }
  }

  see({ hook, pluginId, outcome, reason, toolCallId, event, answer, rewritten }: DetailedTrace): void {
    if (hook === 'before_tool_call' && outcome !== 'skipped') {
      const { params } = (rewritten ?? event) as ToolCallEvent;
      // Only the final guards are given a frozen event, and only they see what the tool's schema made of it.
      this.note(toolCallId, Object.isFrozen(event) ? { params } : { given: asStored(params) });
    }
    if (outcome === 'ok' || outcome === 'skipped' || outcome === 'aborted') return;
    const step = this.steps.length;
    this.decisions.push(asStored({ step, hook, pluginId, outcome, reason, toolCallId, answer: gistOf(answer) }));
  }

  private endStep({ callId, stopReason, error, code }: AgentEvent<'model_end'>): void {
    const step = this.asking.get(callId) as RecordedStep;
    const cutShort = stopReason === 'aborted';
    step.error = cutShort ? 'The call was cut short' : error;
    if (code === 'context_overflow') step.overflow = true;
    if (code === 'request_refused') this.unreplayable = 'refused';
    // A recording holds no times, so it cannot say which of several calls would win.
    if (this.asking.size > 1) this.overlapped = true;
    if (cutShort && this.overlapped) this.unreplayable = 'raced';
    this.asking.delete(callId);
  }

  private startCall({ toolCallId: id, toolName: name }: AgentEvent<'tool_start'>): void {
    const chunks = this.steps.flatMap((step) => step.chunks).filter((chunk) => chunk.type === 'toolCall');
    if (!chunks.some((chunk) => chunk.id === id)) {
      // The agent replaces a missing or repeated id with a random one, which a replay has to be given too.
      const own = this.steps.at(-1)?.chunks.filter((chunk) => chunk.type === 'toolCall') ?? [];
      const replaced = own.find(
        (chunk, at) =>
          !chunk.id || typeof chunk.id !== 'string' || own.findIndex((other) => other.id === chunk.id) < at,
      );
      if (replaced) Object.assign(replaced, { id });
      else this.unreplayable ??= 'supplied';
    }
    this.steps.at(-1)?.calls.push({ id, name, approvals: [] });
  }

  private call(toolCallId: string | undefined): RecordedCall | undefined {
    return this.steps.at(-1)?.calls.find(({ id }) => id === toolCallId);
  }

  private note(toolCallId: string | undefined, facts: Partial<RecordedCall>): void {
    Object.assign(this.call(toolCallId) ?? {}, facts);
  }
}
