// What each point's handlers are given. The names and fields are OpenClaw's.
import type {
  AgentMessage,
  AssistantMessage,
  ContentBlock,
  ModelMessage,
  Params,
  ReplyPayload,
  ToolResultMessage,
} from '../messages/messages.js';
import type { Quote } from '../messages/inbound.js';
import type { ToolSpec } from '../messages/tool.js';
import type { Usage } from '../messages/usage.js';

/** Where a message goes. */
export interface Route {
  readonly channel?: string;
  readonly accountId?: string;
  readonly to?: string;
  readonly threadId?: string | number;
}

/** `interim` is text that the model wrote before a tool call; a `notice` is not the turn's answer. */
export type OutboundKind = 'interim' | 'final' | 'notice';

export type ResetReason = 'new' | 'reset' | 'idle';

export interface InboundEvent {
  readonly content: string;
  readonly from?: string;
  readonly channel?: string;
  readonly isGroup?: boolean;
  readonly senderId?: string;
  readonly accountId?: string;
  readonly conversationId?: string;
  readonly threadId?: string | number;
  readonly messageId?: string;
  readonly sessionKey?: string;
  readonly runId?: string;
  readonly timestamp?: number;
  readonly metadata?: Readonly<Record<string, unknown>>;
  readonly commandAuthorized?: boolean;
  /** Other people's words that came with it. */
  readonly quoted?: readonly Quote[];
  /** A person wrote `content`. */
  readonly trusted?: boolean;
}

export interface SessionStartEvent {
  readonly sessionId: string;
  readonly sessionKey?: string;
  /** The id that the session had before its reset. */
  readonly resumedFrom?: string;
}

export interface SessionEndEvent {
  readonly sessionId: string;
  readonly sessionKey?: string;
  readonly messageCount: number;
  readonly durationMs?: number;
  /** `deleted` means that it was forgotten. */
  readonly reason?: ResetReason | 'deleted';
  readonly sessionFile?: string;
  readonly transcriptArchived?: boolean;
  readonly nextSessionId?: string;
}

export interface BeforeResetEvent {
  readonly messages: readonly AgentMessage[];
  readonly sessionFile?: string;
  readonly reason?: ResetReason;
}

export interface ModelResolveEvent {
  readonly prompt: string;
  readonly attachments?: readonly { readonly kind: 'image'; readonly mimeType?: string }[];
}

export interface PromptEvent {
  /** The user's text. */
  readonly prompt: string;
  /** The history before this turn. */
  readonly messages: readonly AgentMessage[];
}

export interface TurnPrepareEvent extends PromptEvent {
  /** Always empty: there for OpenClaw's plugins, which read it. */
  readonly queuedInjections?: readonly never[];
}

export interface HeartbeatEvent {
  readonly sessionKey?: string;
  readonly agentId?: string;
}

export interface AgentRunEvent extends PromptEvent {
  /** The finished prompt, with injected context and quoted text. */
  readonly prompt: string;
  readonly systemPrompt?: string;
  readonly channelId?: string;
  readonly accountId?: string;
  readonly senderId?: string;
  /** Set if the turn is resumed and its reply is stored already, so that only the sending is left. */
  readonly answered?: true;
}

interface ModelEvent {
  readonly runId: string;
  readonly sessionId: string;
  readonly provider: string;
  readonly model: string;
}

export interface LlmInputEvent extends ModelEvent {
  readonly systemPrompt?: string;
  readonly prompt: string;
  readonly historyMessages: readonly AgentMessage[];
  readonly imagesCount: number;
  readonly tools?: readonly ToolSpec[];
}

export interface LlmOutputEvent extends ModelEvent {
  readonly assistantTexts: readonly string[];
  readonly lastAssistant?: AssistantMessage;
  /** Summed over the turn's model calls. */
  readonly usage?: Usage;
}

export interface ModelRequestEvent extends Partial<ModelEvent> {
  /** All that is about to leave, injected context included. */
  readonly messages: readonly ModelMessage[];
  readonly systemPrompt?: string;
  /** `compaction` is the request for a summary. */
  readonly purpose?: 'turn' | 'compaction';
}

export interface ModelCallStartedEvent extends ModelEvent {
  readonly callId: string;
  readonly sessionKey?: string;
}

export interface ModelCallEndedEvent extends ModelCallStartedEvent {
  readonly durationMs: number;
  readonly outcome: 'completed' | 'error';
  readonly failureKind?: 'aborted' | 'timeout';
  readonly timeToFirstByteMs?: number;
  readonly usage?: Usage;
}

export interface ToolCallEvent {
  readonly toolName: string;
  readonly params: Params;
  readonly toolCallId?: string;
  readonly runId?: string;
}

export interface ToolResultEvent extends ToolCallEvent {
  readonly message: ToolResultMessage;
}

export interface AfterToolCallEvent extends ToolCallEvent {
  /** As `before_tool_result` left it. */
  readonly result?: { readonly content: readonly ContentBlock[]; readonly details?: unknown };
  /** Set for a call that failed, or was blocked, denied or aborted. */
  readonly error?: string;
  readonly durationMs?: number;
}

export interface ToolResultPersistEvent {
  readonly message: ToolResultMessage;
  readonly toolName?: string;
  readonly toolCallId?: string;
  /** The call never ended, and this result stands in for one. */
  readonly isSynthetic?: boolean;
}

export interface MessageWriteEvent {
  readonly message: AgentMessage;
  readonly sessionKey?: string;
  readonly agentId?: string;
}

export interface FinalizeEvent extends Partial<ModelEvent> {
  readonly sessionKey?: string;
  /** This answer is itself a revision. */
  readonly stopHookActive?: boolean;
  /** The text of the answer under review. */
  readonly lastAssistantMessage?: string;
  readonly messages?: readonly AgentMessage[];
}

export interface AgentEndEvent {
  readonly messages: readonly AgentMessage[];
  readonly success: boolean;
  readonly error?: string;
  readonly durationMs?: number;
  readonly runId?: string;
}

export interface ReplyPayloadEvent {
  readonly payload: ReplyPayload;
  readonly kind: OutboundKind;
  readonly channel?: string;
  readonly sessionKey?: string;
  readonly runId?: string;
}

export interface MessageSendingEvent {
  readonly to: string;
  readonly content: string;
  readonly kind?: OutboundKind;
  readonly replyToId?: string;
  readonly threadId?: string | number;
  readonly metadata?: Readonly<Record<string, unknown>>;
}

export interface MessageSentEvent {
  readonly to: string;
  readonly content: string;
  readonly success: boolean;
  readonly error?: string;
  readonly kind?: OutboundKind;
  readonly messageId?: string;
  readonly sessionKey?: string;
  readonly runId?: string;
}

export interface BeforeCompactionEvent {
  readonly messageCount: number;
  readonly compactingCount?: number;
  readonly tokenCount?: number;
  readonly messages?: readonly AgentMessage[];
  readonly sessionFile?: string;
}

export interface AfterCompactionEvent {
  /** What is left in the model's view, the summary included. */
  readonly messageCount: number;
  readonly compactedCount: number;
  readonly tokenCount?: number;
  readonly sessionFile?: string;
}

export interface SubagentSpawningEvent {
  readonly childSessionKey: string;
  readonly agentId: string;
  readonly mode: 'run' | 'session';
  readonly threadRequested: boolean;
  readonly label?: string;
  readonly requester?: Route;
}

export interface SubagentSpawnedEvent extends SubagentSpawningEvent {
  /** The child's. */
  readonly runId: string;
}

export type SubagentOutcome = 'ok' | 'error' | 'killed';

export interface SubagentProgressEvent {
  readonly phase: 'started' | 'ended';
  readonly runId: string;
  readonly childSessionKey: string;
  readonly requester?: Route;
  readonly outcome?: SubagentOutcome;
}

export interface SubagentDeliveryEvent {
  readonly childSessionKey: string;
  readonly requesterSessionKey: string;
  readonly expectsCompletionMessage: boolean;
  readonly requesterOrigin?: Route;
  readonly childRunId?: string;
  readonly spawnMode?: 'run' | 'session';
}

export interface SubagentEndedEvent {
  /** The child's. */
  readonly targetSessionKey: string;
  readonly targetKind: 'subagent';
  readonly reason: string;
  readonly outcome?: SubagentOutcome;
  readonly error?: string;
  readonly runId?: string;
  readonly endedAt?: number;
}
