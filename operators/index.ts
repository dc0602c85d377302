export { claimingHook } from './claiming.js';
export { mergeAppend, mergeFields, mergeFirstDefined, mergeLastDefined, type Merge } from './merge.js';
export { modifyingHook } from './modifying.js';
export type { Handlers } from './options.js';
export { syncHook } from './sync.js';
export type { Answer, Decision } from './types.js';
export { voidHook } from './void.js';

// Types that the signatures above mention.
export type { ClaimResult } from './claiming.js';
export type { HandlerOptions, HookOptions } from './options.js';
export type { FieldRules } from './merge.js';
export type { ModifyingRules } from './modifying.js';
export type { SyncAnswer, SyncRules } from './sync.js';
export type { Nothing, Signalled } from './types.js';
