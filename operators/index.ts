export { claimingHook } from './claiming.js';
export { mergeAppend, mergeFields, mergeFirstDefined, mergeLastDefined, type Merge } from './merge.js';
export { modifyingHook } from './modifying.js';
export { syncHook } from './sync.js';
export { voidHook } from './void.js';

export type { HandlerOptions, Handlers } from './options.js';
export type { Answer, Decision, Signalled } from './types.js';
