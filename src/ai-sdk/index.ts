export { fromLanguageModel } from './from-language-model.js';
export type { LanguageModel, LanguageModelOptions } from './types.js';
