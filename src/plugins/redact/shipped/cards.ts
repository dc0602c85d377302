import brandsOf from 'credit-card-type';
import { IBAN_START } from './ibans.js';
import { after, anyCase, anyOf, digitsIn, sequence, type Shape } from './shape.js';

/**
 * `credit-card-type` has the brands' ranges and lengths. Only the usual lengths count: barcodes have 13 digits, and
 * chats' ids 17 or 18. Maestro's ranges are so wide that they would take in many a 64-bit id.
 */
function isIssued(digits: string): boolean {
  const { length } = digits;
  return brandsOf(digits).some(({ type, lengths }) => {
    if (!lengths.includes(length)) return false;
    if (length === 19) return type !== 'maestro' || digits.startsWith('67');
    return length === 16 || type === 'american-express' || type === 'diners-club';
  });
}

function passesLuhn(digits: string): boolean {
  const sum = Array.from(digits, Number)
    .reverse()
    .reduce((total, digit, at) => total + (at % 2 ? ((digit * 2) % 10) + Number(digit > 4) : digit), 0);
  return sum % 10 === 0;
}

/** Digits beside a letter are part of a hash or an id. */
const FIRST_FOUR = sequence(/[2-689](?<!(?:\d\.|[A-Za-z\d](?<!=3D))\d)\d{3}/, '(?<!', IBAN_START, '....)');

const REST = anyOf(
  /\d{10,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}/,
  // A plus is a space in a form's data, after `name=` or `word+`. Elsewhere it makes a sum.
  /\+(?<=(?:[\w\]]=|[A-Za-z:]\+)\d{4}\+)(?:\d{4}\+\d{4}\+\d{4}|\d{6}\+\d{4,5})/,
);

/** Not the end of a word such as `discard`. */
const LABEL = sequence(
  anyOf(sequence(/(?<![A-Za-z])/, anyCase(/(?:credit|debit|master)?card|visa|maestro/)), /Card/),
  anyCase(/(?:[ _-]?(?:number|no))?(?: is)?["']?[ .:=#]{0,3}["']?/),
);

/** All but the first digit, unbroken or grouped as cards are printed. The month of `12/27` is no last group. */
const LABELLED = /\d{11,18}|\d{3}(?:(?:[ -]\d{4}){2,3}(?:[ -]\d{1,3}(?!\/))?|[ -]\d{5,6}[ -]\d{4,6})/;

const isCard = (text: string): boolean => passesLuhn(digitsIn(text)) && isIssued(digitsIn(text));

export const cards: readonly Shape[] = [
  {
    regExp: sequence(FIRST_FOUR, REST, /(?![A-Za-z\d])/),
    confirm: isCard,
  },
  // What is called a card needs only the checksum, and any length that a brand has.
  {
    regExp: sequence(/\d/, after(LABEL, '.'), LABELLED, /\b/),
    // A short group after a whole card is its code or its month, with which one in ten passes the checksum too.
    confirm: (match) => passesLuhn(digitsIn(match)) && !isCard(/^(.*)[ -]\d{1,3}$/.exec(match)?.[1] ?? ''),
  },
];
