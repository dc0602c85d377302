export { fromLanguageModel } from './models/from-language-model.js';
export { fetchWithPings } from './models/pings.js';
export type { LanguageModel, LanguageModelOptions, ResolveModel } from './models/types.js';
export { guardActivity, type GuardActivity } from './hosts/ai-sdk/activity.js';
export type { GuardContext } from './hosts/ai-sdk/context.js';
export { guardModel, type GuardedModel } from './hosts/ai-sdk/guard-model.js';
export { guardTools } from './hosts/ai-sdk/guard-tools.js';
