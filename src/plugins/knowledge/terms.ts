/** Scripts that put no space between words. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const RUNS = new RegExp(String.raw`((?:(?!\p{P})[${UNSPACED}])+)|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, 'gu');

/** Words that every question has, and that would make every passage a hit. */
const COMMON = new Set(
  `a about an and are as at be by can could did do does for from has have how i if in is it me my of on or our please
  s should t tell that the there this to us was we what when where which who why will with would you your
  什么 怎么 如何 可以 我们 你们 请问 多少 这个 那个 一个 是否`.split(/\s+/),
);

function pairsIn(run: string): string[] {
  const characters = Array.from(run);
  return characters.length === 1 ? characters : characters.slice(1).map((second, at) => `${characters[at]}${second}`);
}

/** The search terms in a text. Overlapping pairs of characters find Chinese words with no dictionary. */
export function termsIn(text: string): string[] {
  return Array.from(text.normalize('NFKC').toLowerCase().matchAll(RUNS))
    .flatMap(([run, unspaced]) => (unspaced ? pairsIn(run) : run))
    .filter((term) => !COMMON.has(term))
    .map((term) => term.replace(/(?<=[a-z]{2}[a-rt-z])s$/, ''));
}
