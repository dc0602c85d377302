export { fromLanguageModel } from './models/from-language-model.js';
export { fetchWithPings } from './models/pings.js';
export { guardActivity } from './hosts/activity.js';
export { maskInput } from './hosts/mask-input.js';
export { guardModel } from './hosts/ai-sdk/guard-model.js';
export { guardTools } from './hosts/ai-sdk/guard-tools.js';
export { guardProcessor } from './hosts/ai-sdk/mastra-processor.js';

export type { MastraProcessor } from './hosts/ai-sdk/mastra-processor.js';
export type { GuardContext } from './hosts/context.js';
export type { LanguageModel } from './models/options.js';
