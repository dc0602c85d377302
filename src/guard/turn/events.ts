import type { CallStatus, OutboundKind, ResetReason, SubagentOutcome } from '../../hooks/events.js';
import type { ApprovalResolution } from '../../hooks/results.js';
import type { Trigger } from '../../messages/context.js';
import type { CallFate, ContentBlock, Params, StopReason, ToolResultMessage } from '../../messages/messages.js';
import type { Chunk, ModelErrorCode } from '../../messages/model.js';
import type { Usage } from '../../messages/usage.js';
import type { ApprovalRequest } from './approval-request.js';
import type { InboundMessage } from '../../messages/inbound.js';
import type { Outcome } from './outcome.js';

export type { ApprovalRequest };

export type CompactionReason = 'auto' | 'overflow' | 'request';

interface Bodies {
  /** The turn has left the queue. One that was rejected, or aborted while it waited, has only a `turn_end`. */
  turn_start: {
    readonly trigger: Trigger;
    readonly channel?: string;
    readonly parentRunId?: string;
    readonly traceparent?: string;
  };
  turn_end: { readonly outcome: Outcome; readonly usage?: Usage };
  model_start: {
    readonly callId: string;
    readonly provider: string;
    readonly model: string;
    readonly purpose: 'turn' | 'compaction';
    /** Who serves the model, such as `anthropic`, if its adapter says. `provider` is your own name for it. */
    readonly vendor?: string;
  };
  model_end: {
    readonly callId: string;
    readonly provider: string;
    readonly model: string;
    readonly stopReason: StopReason;
    readonly usage?: Usage;
    readonly timeToFirstChunkMs?: number;
    readonly error?: string;
    /** With `error`: what the model said is wrong with the request, if it did. */
    readonly code?: ModelErrorCode;
  };
  tool_start: { readonly toolCallId: string; readonly toolName: string };
  tool_end: {
    readonly toolCallId: string;
    readonly toolName: string;
    readonly status: CallStatus;
  };
  // These three are what a person may see of a call. They are made under `toolEvents`, and for a turn with `onEvent`.
  /** Its arguments as they will run or, if it never gets so far, as the model gave them. The write points mask both. */
  tool_call: {
    readonly toolCallId: string;
    readonly toolName: string;
    readonly params: Params;
    /** No such tool is on offer, so its name is the model's own text, which nothing has masked. */
    readonly unknown?: true;
  };
  /** A generator tool's progress, after `before_tool_result` and the write points. */
  tool_update: { readonly toolCallId: string; readonly toolName: string; readonly content: readonly ContentBlock[] };
  /** As it was stored, without `details`. */
  tool_result: Pick<ToolResultMessage, 'toolCallId' | 'toolName' | 'content' | 'isError'> & { readonly fate: CallFate };
  approval_requested: { readonly request: ApprovalRequest };
  /** For a deferred approval, this comes in a later turn. */
  approval_resolved: {
    readonly id: string;
    readonly resolution: ApprovalResolution;
    readonly by?: string;
    readonly note?: string;
  };
  /** Text is being held until these handlers have seen all of it. */
  reply_held: {
    readonly messageId: string;
    readonly by: readonly { readonly hook: string; readonly pluginId: string }[];
  };
  /** Text that a person may be shown. For a delivered message, these add up to exactly its content. */
  reply_delta: {
    readonly messageId: string;
    readonly text: string;
    /** The background subagent that the message tells of. */
    readonly childRunId?: string;
  };
  /** Without `delivered`, whatever was shown of the message is to be discarded. */
  reply_end: {
    readonly messageId: string;
    readonly delivered: boolean;
    readonly kind?: OutboundKind;
    readonly reason?: string;
  };
  subagent_start: { readonly childRunId: string; readonly childSessionKey: string; readonly toolCallId: string };
  subagent_end: { readonly childRunId: string; readonly childSessionKey: string; readonly outcome: SubagentOutcome };
  compaction_start: { readonly reason: CompactionReason };
  compaction_end: { readonly compacted: boolean; readonly error?: string };
  /** The turn goes on as another agent's. */
  handoff: { readonly from: string; readonly to: string; readonly toolCallId: string };
  /** A message has joined this turn. It has no `turn_start`, and its `turn_end` has this turn's outcome. */
  turn_steered: { readonly joinedRunId: string };
  session_reset: { readonly reason: ResetReason };
  /**
   * The turn has taken the place of earlier ones. These calls of theirs had run, or were deferred and then denied or
   * expired. The write points mask their arguments.
   */
  session_rewound: {
    readonly calls: readonly { readonly toolName: string; readonly params: Params; readonly fate: CallFate }[];
  };

  // The rest have passed no guard. They appear on `events$` only, never on `flow`.
  /** The message is without its `locals`. `typed` says that the turn has an `output` schema. */
  turn_input: { readonly message: InboundMessage; readonly typed?: true };
  /** An earlier run of this turn left messages behind. These are the calls among them, with what became of each. */
  turn_resumed: {
    readonly calls: readonly {
      readonly toolCallId: string;
      readonly toolName: string;
      readonly status: Bodies['tool_end']['status'] | 'interrupted';
    }[];
  };
  model_delta: { readonly callId: string; readonly text: string };
  /** Every chunk that is not text: thinking, a tool call, the finish. */
  model_chunk: { readonly callId: string; readonly chunk: Chunk };
  /** A value that a generator tool gave on the way to its result. */
  tool_progress: { readonly toolCallId: string; readonly toolName: string; readonly value: unknown };
  /** What a tool ran with and gave, before `before_tool_result`. */
  tool_output: { readonly params: Params; readonly result: ToolResultMessage };
}

type Tagged<Type extends keyof Bodies> = Type extends unknown
  ? {
      readonly type: Type;
      readonly runId: string;
      readonly sessionKey: string;
      readonly agentId?: string;
    } & Bodies[Type]
  : never;

/**
 * All that an agent tells, as one union tagged by `type`. Later releases may add types. Each `…_start` is followed by
 * its `…_end`.
 */
export type AgentEvent<Type extends keyof Bodies = keyof Bodies> = Tagged<Type>;

export type EventBody<Type extends AgentEvent['type']> = Bodies[Type];
