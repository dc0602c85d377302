import { after, anyCase, anyOf, digitsIn, sequence, type Shape } from './shape.js';

/** Not inside a word, a sum or a longer number. */
const START = /(?<![\w+]|\d[.,/-]|[A-Za-z]-)/;
const END = /(?!\w|[.,:-]\d)/;

/** 47 CFR 52.7. */
const NORTH_AMERICAN =
  /(?:\+?1[ .-]?)?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.| [2-9]\d\d[ -]))\d{4}/;

/** E.164, with at most 15 digits. The first lookahead leaves a number with a sign, such as a latitude. */
const INTERNATIONAL = /\+(?!\d{1,9}\.\d{5})(?:1(?:[ .-]?\d){10}|[2-9]\d{0,2}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12})/;

/**
 * With the 0 that many countries dial first, grouped as in libphonenumber's metadata. Unbroken digits are as likely an
 * id, and pairs are a date or bytes unless there are five, as in France.
 */
const NATIONAL =
  /(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,4}[ /-])(?:\d{3,8}|(?<=\d{3}.)\d\d)(?:[ -]\d{2,4}){0,2}|0[1-9](?:[ .]\d\d){4}(?! \d\d\b)/;

const LABEL = anyCase(
  /(?:phone|\btel|mobile|\bcell|\bfax|whatsapp)(?:[ _-]?(?:number|no))?(?: is)?["']?[.:=]{0,2} ?["']?/,
);
const IS_LABELLED = sequence(LABEL, '$');
const LABELLED = /\+?\(?\d(?:\)?[ .-]?\(?\d){6,14}/;

function hasItsLength(match: string, before: string): boolean {
  const { length } = digitsIn(match);
  if (IS_LABELLED.test(before)) return !/^\d{4}-\d\d-\d\d/.test(match);
  // The middle of a longer row of numbers.
  if (/\d $/.test(before) && /^[\d ]+$/.test(match)) return false;
  return match.startsWith('+') ? length >= 9 && length <= 15 : length >= 10 && length <= 12;
}

export const phones: readonly Shape[] = [
  {
    regExp: sequence(START, anyOf(NORTH_AMERICAN, INTERNATIONAL, NATIONAL, sequence(after(LABEL), LABELLED)), END),
    confirm: hasItsLength,
  },
];
