export { audit, type AuditEntry, type AuditOptions, type AuditRecord } from './plugins/audit.js';
export { budget, type BudgetOptions } from './plugins/budget/budget.js';
export type { Counters } from './sessions/counters.js';
export { knowledge, type KnowledgeOptions } from './plugins/knowledge/knowledge.js';
export type { KnowledgeDocument } from './plugins/knowledge/passages.js';
export { redact, type RedactOptions, type RedactPlace } from './plugins/redact/redact.js';
export type { PathCondition, ToolAction, ToolRule } from './plugins/tool-policy/rule.js';
export { toolPolicy, type ToolPolicyOptions } from './plugins/tool-policy/tool-policy.js';
export type { PluginLogger } from './openclaw/host/logger.js';
export type {
  AgentStreamEvent,
  CliOptions,
  CliRegistrar,
  CommandContext,
  HostedPluginApi,
  HttpRoute,
  OpenClawCommand,
  OpenClawTool,
  PluginRuntime,
  Service,
  ServiceContext,
  ToolFactory,
  ToolOptions,
} from './openclaw/host/types.js';
export type { InternalEvent, InternalHandler } from './openclaw/host/internal-events.js';
export type { OutboundKind } from './hooks/events.js';
export type { OnOptions } from './hooks/handler.js';
export type { Params } from './messages/messages.js';
export type { JsonSchema } from './messages/schema.js';

// Types that the signatures above mention.
export type { CommandAnswer, ProcessOptions, ProcessResult, RunCommand } from './openclaw/host/types.js';
export type { SystemEvents } from './sessions/system-events.js';
