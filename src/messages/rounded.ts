// `JSON.parse` rounds a long number in silence, and on Node 20 it does not show a reviver what was written.

/** Once escaped quotes are blanked out: a string with its colon if it is a key, or a number. */
const TOKEN = /("[^"]*")(\s*:)?|-?\d[\d.eE+-]*/g;

interface Token {
  readonly type: 'key' | 'string' | 'number';
  readonly text: string;
  readonly at: number;
}

/** The strings and numbers of valid JSON. One expression that also read the escapes would take stack for each. */
function* tokensIn(json: string): Generator<Token> {
  const blanked = json.replaceAll('\\\\', '__').replaceAll('\\"', '__');
  for (const { 0: number, 1: string, 2: colon, index: at } of blanked.matchAll(TOKEN)) {
    if (string) yield { type: colon ? 'key' : 'string', text: json.slice(at, at + string.length), at };
    else yield { type: 'number', text: number, at };
  }
}

/** Valid JSON with each of its strings and numbers spelt anew. */
export function respelt(json: string, spell: (token: Token) => string): string {
  let [text, end] = ['', 0];
  for (const token of tokensIn(json)) {
    text += json.slice(end, token.at) + spell(token);
    end = token.at + token.text.length;
  }
  return text + json.slice(end);
}

/** A double keeps any number of this many digits. */
const SURE_DIGITS = 15;
const MAY_BE_LONG = /[\d.]{16}|\d[eE]/;

/** Its digits, less the zeros at either end. */
function digitsOf(number: string): string {
  const [mantissa = ''] = number.split(/e/i);
  return /[1-9](\d*[1-9])?/.exec(mantissa.replace('.', ''))?.[0] ?? '';
}

function isExact(written: string): boolean {
  const [number, digits] = [Number(written), digitsOf(written)];
  if (digits !== digitsOf(String(number))) return false;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return true;
  // Spelt as JavaScript would, it may have been parsed and written out again on its way, as by Gemini's package.
  return digits.length <= SURE_DIGITS && written !== String(number);
}

/** The same for a number that has been parsed. One with more digits than a double is sure to keep may have had yet more. */
const wasExact = (spelt: string): boolean =>
  Number.isSafeInteger(Number(spelt)) || (isExact(spelt) && digitsOf(spelt).length <= SURE_DIGITS);

function firstThatFails(json: string, passes: (number: string) => boolean): string | undefined {
  if (!MAY_BE_LONG.test(json)) return undefined;
  let key: string | undefined;
  for (const { type, text } of tokensIn(json)) {
    if (type === 'key') key = text;
    if (type !== 'number' || passes(text)) continue;
    // Not the number itself, which no guard has seen.
    const where = key ? ` after ${key.slice(0, 100)}` : '';
    return `a number${where} cannot be read exactly. Give an id as a string, and a quantity in ${SURE_DIGITS} digits at most, or as a string such as "6.02e23"`;
  }
  return undefined;
}

/** Tells a model of the first number in valid JSON that may not be read as it was written, if there is one. */
export const roundedIn = (json: string): string | undefined => firstThatFails(json, isExact);

/** The same for what has been parsed already, where no long number but a safe integer can be taken for exact. */
export function roundedAmong(parsed: unknown): string | undefined {
  const spelt = (_key: string, item: unknown): unknown =>
    item === Infinity || item === -Infinity ? Number.MAX_VALUE : typeof item === 'bigint' ? null : item;
  return firstThatFails(JSON.stringify(parsed ?? null, spelt), wasExact);
}

/** For a parser that is not ours. What it would round overflows instead, so `roundedAmong` finds it afterwards. */
export const withRoundedAsInfinity = (json: string): string =>
  roundedIn(json) ? respelt(json, ({ type, text }) => (type === 'number' && !isExact(text) ? '1e999' : text)) : json;
