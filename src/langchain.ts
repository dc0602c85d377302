export { guardMiddleware } from './hosts/langchain/guard-middleware.js';
export { guardActivity } from './hosts/activity.js';
export { maskInput } from './hosts/mask-input.js';

export type { ApprovalInterrupt } from './hosts/langchain/approval.js';
export type { RunSettings } from './hosts/langchain/graphs.js';
export type { MiddlewareContext } from './hosts/langchain/guard-middleware.js';
