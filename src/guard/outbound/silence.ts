// The tokens with which a model says that it has nothing to say. They are control text, and reach no person.

export const ALL_QUIET = 'HEARTBEAT_OK';

const TOKEN = String.raw`(?:HEARTBEAT\\?_OK|NO\\?_REPLY)`;
/** Markdown, quotes, punctuation and emoji. */
const MARKS = String.raw`[^\p{L}\p{N}\s]{0,20}`;
const GAP = String.raw`[^\p{L}\p{N}]{0,40}`;
const WRAPPING = String.raw`(?:[^\p{L}\p{N}]|</?\w+>|(?<=\x60)(?:text|json)\b|"action"){0,60}`;

const ALONE = new RegExp(`^${WRAPPING}${TOKEN}${WRAPPING}$`, 'iu');
/** A token that is a word of a sentence, as in "Set the sender to NO_REPLY", is ordinary text. */
const STARTS_NO_SENTENCE = String.raw`(?![\x60"'*]{0,3} \p{Ll})`;
const AFTER_A_SENTENCE = String.raw`(?:(?<=[^\p{L}\p{N}\s:=,])\s{1,20}|\s{0,10}\n\s{0,10})`;
const LEADING = new RegExp(
  String.raw`^\s{0,20}${MARKS}${TOKEN}${STARTS_NO_SENTENCE}${MARKS}(?:\s[\s:–—-]{0,20}|$)`,
  'u',
);
const TRAILING = new RegExp(`${AFTER_A_SENTENCE}${MARKS}${TOKEN}${GAP}$`, 'u');
const LAST_WORD = new RegExp(String.raw`${GAP}[\p{L}\p{N}_\\]{0,13}${GAP}$`, 'u');
/** Longer than any match at the end of a text. */
const TAIL = 100;

/** Nothing, if the text is a token however decorated. A token before or after other sentences goes, and they stay. */
export function withoutSilence(text: string): string {
  if (text.length <= 2 * TAIL && ALONE.test(text)) return '';
  const rest = text.replace(LEADING, '');
  return rest.slice(0, -TAIL) + rest.slice(-TAIL).replace(TRAILING, '');
}

/** `withoutSilence` for text that streams. It holds back the word that is being written. */
export class SilenceFilter {
  private held = '';
  private passed = '';

  write(text: string): string {
    const all = this.held + text;
    const tail = Math.max(0, all.length - TAIL);
    const end = tail + all.slice(tail).search(LAST_WORD);
    const ready = this.passed ? all.slice(0, end) : all.slice(0, end).replace(LEADING, '');
    // Until a word has passed, what is held is judged as the start of the text.
    if (!this.passed && !/[\p{L}\p{N}]/u.test(ready) && all.length <= 2 * TAIL) {
      this.held = all;
      return '';
    }
    this.held = all.slice(end);
    this.passed += ready;
    return ready;
  }

  /** What is left to pass of `whole`, or undefined if something has passed that should not have. */
  end(whole: string): string | undefined {
    const text = withoutSilence(whole);
    return text.startsWith(this.passed) ? text.slice(this.passed.length) : undefined;
  }
}
