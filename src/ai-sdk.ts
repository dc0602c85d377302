export { fromLanguageModel } from './models/from-language-model.js';
export { fetchWithPings } from './models/pings.js';
export { guardActivity } from './hosts/ai-sdk/turn.js';
export { guardModel } from './hosts/ai-sdk/guard-model.js';
export { guardTools } from './hosts/ai-sdk/guard-tools.js';

export type { GuardContext } from './hosts/ai-sdk/context.js';
export type { LanguageModel } from './models/options.js';
