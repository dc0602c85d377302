export { fromLanguageModel } from './models/from-language-model.js';
export { fetchWithPings } from './models/pings.js';
export type { LanguageModel, LanguageModelOptions, ResolveModel } from './models/types.js';
export type { GuardActivity } from './guard/index.js';
export { guardActivity } from './hosts/ai-sdk/turn.js';
export type { GuardContext } from './hosts/ai-sdk/context.js';
export { guardModel, type GuardedModel } from './hosts/ai-sdk/guard-model.js';
export { guardTools } from './hosts/ai-sdk/guard-tools.js';
