export { audit, type AuditOptions, type AuditRecord } from './audit.js';
export { budget, type BudgetOptions } from './budget.js';
export type { Counters } from './counters.js';
export { knowledge, type KnowledgeOptions } from './knowledge/knowledge.js';
export type { KnowledgeDocument } from './knowledge/passages.js';
export { redact, type RedactOptions } from './redact/redact.js';
export { toolPolicy, type ToolPolicyOptions, type ToolRule } from './tool-policy.js';
export type { HostedPluginApi } from './host/types.js';
