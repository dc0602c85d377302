import { mergeFields, mergeFirstDefined } from '../../operators/merge.js';
import type { AgentMessage, ToolResultMessage } from '../messages/messages.js';
import { copy } from './copy.js';
import type * as E from './events.js';
import { mergeAgentStart, mergeFinalize, mergeGate, mergePrompt, mergeToolCall, overlay } from './merges.js';
import { claimingPoint, flagVeto, modifyingPoint, syncPoint, voidPoint } from './point.js';
import * as R from './results.js';
import { alike } from './trace.js';

const toolName = (event: { readonly toolName?: string }): string | undefined => event.toolName;

/** On Node 20, `{ ...event, ...fields }` takes three times as long once the event is itself such a copy. */
function withField<Event extends object, Field extends keyof Event>(
  event: Event,
  field: Field,
  value: Event[Field],
): Event {
  const copy = Object.assign({}, event);
  copy[field] = value;
  return copy;
}

/** A prompt handler that failed may have been about to narrow the tools. */
const noTools = (): R.PromptBuildResult => ({ toolsAllow: [] });

/** Every point, in the order of a turn. Types, the runner's methods and the reference all derive from this table. */
export const catalog = {
  gateway_start: voidPoint<{ readonly port?: number }>({ about: 'The gateway takes requests.' }),
  gateway_stop: voidPoint<{ readonly reason?: string }>({ about: 'The gateway is stopping.', timeoutMs: 5_000 }),

  inbound_claim: claimingPoint<E.InboundEvent, R.InboundClaimResult>({
    about: 'Take a message away from the agent.',
    result: R.inboundClaim,
  }),
  message_received: voidPoint<E.InboundEvent>({ about: 'A message was accepted, claimed or not.' }),
  before_dispatch: claimingPoint<E.InboundEvent, R.DispatchResult>({
    about: 'Answer a message before the session starts and commands run.',
    result: R.dispatch,
  }),

  before_reset: voidPoint<E.BeforeResetEvent>({ about: 'A session is about to be archived. The reset waits.' }),
  session_end: voidPoint<E.SessionEndEvent>({ about: 'A session was reset or has expired.' }),
  session_start: voidPoint<E.SessionStartEvent>({ about: 'A session has begun.' }),

  before_agent_reply: claimingPoint<{ readonly cleanedBody: string }, R.AgentReplyResult>({
    about: 'Answer in place of the model.',
    result: R.agentReply,
  }),
  before_model_resolve: modifyingPoint<E.ModelResolveEvent, R.ModelResolveResult>({
    about: 'Choose the provider and the model.',
    result: R.modelResolve,
    merge: mergePrompt,
  }),
  agent_turn_prepare: modifyingPoint<E.TurnPrepareEvent, R.ContextResult>({
    about: 'Add context for this turn, ahead of the other prompt points.',
    result: R.context,
    merge: mergePrompt,
    failClosed: noTools,
  }),
  heartbeat_prompt_contribution: modifyingPoint<E.HeartbeatEvent, R.ContextResult>({
    about: 'Add context to a heartbeat turn.',
    result: R.context,
    merge: mergePrompt,
    failClosed: noTools,
  }),
  before_agent_start: modifyingPoint<E.PromptEvent, R.AgentStartResult>({
    about: 'The older form of before_model_resolve and before_prompt_build in one. Those two win.',
    result: R.agentStart,
    merge: mergeAgentStart,
    failClosed: noTools,
  }),
  before_prompt_build: modifyingPoint<E.PromptEvent, R.PromptBuildResult>({
    about: 'Add context, set the system prompt, or narrow the tools.',
    result: R.promptBuild,
    merge: mergePrompt,
    failClosed: noTools,
  }),
  before_agent_run: modifyingPoint<E.AgentRunEvent, R.GateResult>({
    about: 'The gate: stop the turn before the model sees the prompt.',
    result: R.gate,
    merge: mergeGate,
    veto: {
      is: ({ outcome }) => outcome === 'block',
      reason: ({ reason }) => reason,
      make: (reason, pluginId) => ({ outcome: 'block', reason, pluginId }),
    },
    isolate: (event) => ({ ...event }),
    changes: () => false,
  }),
  llm_input: voidPoint<E.LlmInputEvent>({ about: 'What the model is about to be sent. Once per turn.' }),

  before_compaction: voidPoint<E.BeforeCompactionEvent>({
    about: 'History is about to be summarised. The compaction waits.',
    timeoutMs: 30_000,
  }),
  after_compaction: voidPoint<E.AfterCompactionEvent>({ about: 'History was summarised.', timeoutMs: 30_000 }),
  before_model_call: modifyingPoint<E.ModelRequestEvent, R.ModelRequestResult>({
    about: 'Rewrite or stop a request just before it leaves, also that for a summary.',
    result: R.modelRequest,
    apply: (event, { messages = event.messages, systemPrompt = event.systemPrompt }) => ({
      ...event,
      messages,
      systemPrompt,
    }),
    isolate: copy,
    veto: flagVeto('block', 'blockReason'),
    final: ['messages', 'systemPrompt'],
    // Its `message` is only for a veto.
    changes: (answer, { messages, systemPrompt }) =>
      !alike(answer.messages ?? messages, messages) || (answer.systemPrompt ?? systemPrompt) !== systemPrompt,
  }),
  model_call_started: voidPoint<E.ModelCallStartedEvent>({ about: 'One call to the model has begun.' }),
  model_call_ended: voidPoint<E.ModelCallEndedEvent>({ about: 'That call has ended, with its own usage.' }),

  before_tool_call: modifyingPoint<E.ToolCallEvent, R.ToolCallResult>({
    about: 'Rewrite a call’s arguments, block it, or ask for approval.',
    result: R.toolCall,
    merge: mergeToolCall,
    apply: (event, { params = event.params }) => withField(event, 'params', params),
    isolate: (event) => ({ ...event, params: copy(event.params) }),
    veto: flagVeto('block', 'blockReason'),
    final: ['params'],
    subject: toolName,
    changes: (answer, { params }) => !!answer.requireApproval || !alike(overlay(params, answer.params ?? {}), params),
    asks: ({ requireApproval }) => !!requireApproval,
  }),

  subagent_spawning: modifyingPoint<E.SubagentSpawningEvent, R.SubagentSpawningResult>({
    about: 'Refuse a subagent before it starts.',
    result: R.subagentSpawning,
    merge: mergeFields({ threadBindingReady: (earlier = false, later) => earlier || later }),
    veto: {
      is: ({ status }) => status === 'error',
      reason: ({ error }) => error,
      make: (error) => ({ status: 'error', error }),
    },
    changes: ({ threadBindingReady = false }) => threadBindingReady,
  }),
  subagent_progress: voidPoint<E.SubagentProgressEvent>({ about: 'A subagent’s run has started or ended.' }),
  subagent_spawned: voidPoint<E.SubagentSpawnedEvent>({ about: 'A subagent has started.' }),
  subagent_delivery_target: modifyingPoint<E.SubagentDeliveryEvent, R.SubagentDeliveryResult>({
    about: 'Choose where a background subagent’s result goes.',
    result: R.subagentDelivery,
    merge: mergeFirstDefined,
  }),
  subagent_ended: voidPoint<E.SubagentEndedEvent>({ about: 'A subagent is over, and its result has been handed on.' }),

  before_tool_result: modifyingPoint<E.ToolResultEvent, R.ToolResultResult>({
    about: 'Screen a tool’s output before the model, the disk or after_tool_call sees it.',
    result: R.toolResult,
    apply: (event, { message = event.message }) => withField(event, 'message', message),
    isolate: copy,
    veto: flagVeto('block', 'blockReason'),
    subject: toolName,
  }),
  after_tool_call: voidPoint<E.AfterToolCallEvent>({ about: 'A tool call has ended, in any way.', subject: toolName }),
  tool_result_persist: syncPoint<E.ToolResultPersistEvent, R.WriteResult<ToolResultMessage>>({
    about: 'Rewrite or withhold a tool result as it is stored.',
    result: R.write(),
    apply: (event, { message = event.message }) => withField(event, 'message', message),
    veto: flagVeto('block'),
    subject: toolName,
  }),
  before_message_write: syncPoint<E.MessageWriteEvent, R.WriteResult<AgentMessage>>({
    about: 'Rewrite or withhold any message as it is stored.',
    result: R.write(),
    apply: (event, { message = event.message }) => withField(event, 'message', message),
    veto: flagVeto('block'),
    final: ['message'],
  }),

  before_agent_finalize: modifyingPoint<E.FinalizeEvent, R.FinalizeResult>({
    about: 'Review the answer, and ask the model for another.',
    result: R.finalize,
    merge: mergeFinalize,
    // Only a failure is a veto. It reads as `revise` too, so that no caller of a bare dispatch takes it for a pass.
    veto: {
      is: ({ failed }) => failed === true,
      reason: ({ reason }) => reason,
      make: (reason) => ({ action: 'revise', reason, failed: true }),
    },
    changes: ({ action = 'continue' }) => action !== 'continue',
  }),
  llm_output: voidPoint<E.LlmOutputEvent>({ about: 'What the model said, and the usage summed. Once per turn.' }),
  agent_end: voidPoint<E.AgentEndEvent>({
    about: 'The model’s part of the turn is over, in any way.',
    timeoutMs: 30_000,
  }),

  reply_payload_sending: modifyingPoint<E.ReplyPayloadEvent, R.ReplyPayloadResult>({
    about: 'Replace or cancel a whole outbound payload.',
    result: R.payloadSending,
    apply: (event, { payload = event.payload }) => withField(event, 'payload', payload),
    isolate: copy,
    veto: flagVeto('cancel', 'reason'),
  }),
  message_sending: modifyingPoint<E.MessageSendingEvent, R.MessageSendingResult>({
    about: 'Rewrite or cancel outbound text.',
    result: R.messageSending,
    apply(event, { content = event.content, metadata }) {
      const worded = content === event.content ? event : withField(event, 'content', content);
      return metadata ? withField(worded, 'metadata', metadata) : worded;
    },
    veto: flagVeto('cancel', 'cancelReason'),
    final: ['content', 'metadata'],
  }),
  message_sent: voidPoint<E.MessageSentEvent>({ about: 'A delivery was attempted.' }),
};

type Rows = typeof catalog;

// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- an interface keeps its name in hovers and errors
export interface Catalog extends Rows {}
