export { fromLanguageModel } from './from-language-model.js';
export type { LanguageModel } from './types.js';
