export function fromLanguageModel(): never {
  throw new Error('unfinished');
}
