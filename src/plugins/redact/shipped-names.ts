import { nearMiss } from '../../errors/spelling.js';
import type { Doubt } from '../text/doubts.js';

const NAMES = ['secrets', 'emails', 'cards'];
/** What people expect a redactor to know. */
const EXPECTED =
  /^(?:(?:credit|payment)cards?|cardnumbers?|apikeys|emailaddress(?:es)?|phone(?:number)?s|(?:iban|ssn|ip)s|pii)$/;

const bare = (word: string): string => word.toLowerCase().replace(/[^a-z\d]/g, '');
const sorted = (word: string): string => Array.from(word).sort().join('');

/** The shipped name that a word is a slip for. `card` is one letter from too many words to count its near misses. */
const meantBy = (word: string): string | undefined =>
  NAMES.find(
    (name) =>
      [name, name.slice(0, -1)].some((form) => sorted(form) === sorted(bare(word))) ||
      nearMiss(word, name === 'cards' ? [name] : [name, name.slice(0, -1)]),
  );

/** Read as an expression, a misspelt name would mask that one word, and let every key through. */
export function misspeltName(given: RegExp | string): Doubt[] {
  if (typeof given !== 'string' || !/^[A-Za-z][A-Za-z_,| -]*$/.test(given.trim())) return [];
  const meant = given.split(/[,|]/).map(meantBy);
  const isSlip = meant.every((name) => name !== undefined);
  if (!isSlip && !EXPECTED.test(bare(given))) return [];
  const fix = isSlip
    ? `Did you mean ${meant.map((name) => `"${name}"`).join(', ')}?`
    : `Use one of: ${NAMES.join(', ')}.`;
  const [written, asText] = [given, `(?:${given})`].map((text) => JSON.stringify(text));
  return [{ message: `There is no shipped pattern ${written}. ${fix} To mask that very text, write ${asText}` }];
}
