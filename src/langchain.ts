export { guardMiddleware } from './hosts/langchain/guard-middleware.js';
export { guardActivity } from './guard/index.js';
export { maskInput } from './hosts/mask-input.js';

export type { ApprovalInterrupt } from './hosts/langchain/approval.js';
export type { MiddlewareContext } from './hosts/langchain/guard-middleware.js';
