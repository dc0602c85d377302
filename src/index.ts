export { createAgent, type Agent } from './agent/create-agent.js';
export { defaultTurn } from './agent/stages/default-turn.js';
export type { AgentEvent } from './guard/turn/events.js';
export type { Outcome } from './guard/turn/outcome.js';
export type { InboundMessage } from './messages/inbound.js';
export type { Limits } from './messages/limits.js';
export type { Chunk, Model, ModelRequest } from './messages/model.js';
export type { AgentOptions } from './agent/options.js';
export type { ApprovalRequest } from './guard/turn/events.js';
export type { Delivery } from './guard/outbound/deliver.js';
export type { Stages } from './agent/stages/index.js';
export { contextOf } from './agent/run/edits.js';
export { settle, type Stage, type Turn } from './agent/turn/turn.js';
export type { HookContext, ToolContext, TurnContext } from './messages/context.js';
export { createHooks, type Hooks } from './hooks/create-hooks.js';
export { mapText, textOf, type AgentMessage, type ReplyPayload } from './messages/messages.js';
export type { Usage } from './messages/usage.js';
export type { Plugin, PluginApi } from './hooks/plugin.js';
export { claimingPoint, flagVeto, modifyingPoint, syncPoint, voidPoint, type Point } from './hooks/point.js';
export type { ApprovalDecision } from './hooks/results.js';
export { createHookRunner, type HookRunner } from './hooks/runner.js';
export { defineTool, type Tool } from './messages/tool.js';
export type { Trace } from './hooks/trace.js';
export type { EventOf, HookHandler, HookName, ResultOf } from './hooks/types.js';
export { memoryStore } from './sessions/memory-store.js';
export type { Entry, OpenSession, Store } from './sessions/store.js';
export type { Logger } from '../operators/types.js';
export type { Question, Reply } from './agent/ask.js';
export type { AgentProfile } from './agent/profiles.js';
export { TurnError } from './agent/ask.js';
export type { Locals } from './messages/context.js';

// Types that the signatures above mention.
export type { AnswerOptions } from './agent/deferred.js';
export type { DeferredApproval } from './agent/approvals/deferred-call.js';
export type { ForgetOptions, HistoryOptions } from './agent/sessions.js';
export type { Fault } from './guard/turn/fault.js';
export type { JobTerms } from './agent/turn/job.js';
export type { Compaction } from './agent/run/compaction.js';
export type { SendOptions } from './agent/scheduling/terms.js';
export type { CompactionReason, EventBody } from './guard/turn/events.js';
export type { OutcomeCode, TurnStatus } from './guard/turn/outcome.js';
export type { EarlyOutcome } from './agent/turn/turn.js';
export type { Catalog } from './hooks/catalog.js';
export type { Command } from './hooks/command.js';
export type { HooksOptions, Registration, StageOptions } from './hooks/create-hooks.js';
export type {
  AfterCompactionEvent,
  AfterToolCallEvent,
  AgentEndEvent,
  AgentRunEvent,
  BeforeCompactionEvent,
  BeforeResetEvent,
  FinalizeEvent,
  HeartbeatEvent,
  InboundEvent,
  LlmInputEvent,
  LlmOutputEvent,
  MessageSendingEvent,
  MessageSentEvent,
  MessageWriteEvent,
  ModelCallEndedEvent,
  ModelCallStartedEvent,
  ModelResolveEvent,
  PromptEvent,
  ReplyPayloadEvent,
  ResetReason,
  Route,
  SessionEndEvent,
  SessionStartEvent,
  SubagentDeliveryEvent,
  SubagentEndedEvent,
  SubagentOutcome,
  SubagentProgressEvent,
  SubagentSpawnedEvent,
  SubagentSpawningEvent,
  ToolCallEvent,
  ToolResultEvent,
  ToolResultPersistEvent,
  TurnPrepareEvent,
} from './hooks/events.js';
export type { StreamTwin } from './hooks/handler.js';
export type { AddTools } from './hooks/plugin.js';
export type { Mode, Veto } from './hooks/point.js';
export type {
  AgentReplyResult,
  AgentStartResult,
  Approval,
  ApprovalResolution,
  ContextResult,
  DispatchResult,
  FinalizeResult,
  GateResult,
  InboundClaimResult,
  MessageSendingResult,
  ModelResolveResult,
  PromptBuildResult,
  ReplyPayloadResult,
  SubagentDeliveryResult,
  SubagentSpawningResult,
  ToolCallResult,
  ToolResultResult,
  WriteResult,
} from './hooks/results.js';
export type { TraceOutcome } from './hooks/trace.js';
export type { DispatchContext, Dispatched, ModeOf, NameIn, On } from './hooks/types.js';
export type { AppLocals, Trigger } from './messages/context.js';
export type {
  AssistantBlock,
  AssistantMessage,
  ContentBlock,
  FileBlock,
  ImageBlock,
  ModelMessage,
  ProviderMetadata,
  StopReason,
  SummaryMessage,
  TextBlock,
  ThinkingBlock,
  ToolCallBlock,
  ToolResultMessage,
  UserMessage,
} from './messages/messages.js';
export type { ModelErrorCode, ModelInfo, ModelName, ModelOptions, Settings } from './messages/model.js';
export type { Schema, SchemaIssue, SchemaResult } from './messages/schema.js';
export type { SdkTool } from './messages/sdk-tool.js';
export type { ApprovalTest, Tools, ToolSpec } from './messages/tool.js';
export type { MemoryStore } from './sessions/memory-store.js';
export type {
  ApprovalEntry,
  CompactionEntry,
  DeferredCall,
  HeaderEntry,
  MessageEntry,
  ReadOptions,
  SessionInfo,
  SessionPage,
  SessionQuery,
  ShownEntry,
} from './sessions/store.js';
