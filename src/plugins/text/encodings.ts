/* eslint-disable no-control-regex -- such characters are the subject here */
import { decodeHTMLStrict } from 'entities/decode';

/** One way in which text hides what it says. */
export interface Encoding {
  /** Global. A match has a bounded length, so that a stream never waits long for one. */
  readonly token: RegExp;
  /** A quick test: a text that fails it holds no token, and no start of one but a `base`. */
  readonly hint: RegExp;
  /** A last character that the next piece may make into a token. */
  readonly base?: RegExp;
  readonly decode: (token: string) => string;
}

const LETTERS: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', f: '\f', v: '\v', e: '\x1b' };

const ESCAPES = [
  // The bytes of one character in UTF-8, and then any single byte.
  /(?:%|\\x)[c-fC-F][\da-fA-F](?:(?:%|\\x)[89abAB][\da-fA-F]){1,3}/,
  /\\3[0-7]{2}(?:\\2[0-7]{2}){1,3}/,
  /(?:%|\\x)[\da-fA-F]{2}|\\[0-3][0-7]{2}/,
  /\\u(?:[\da-fA-F]{4}|\{[\da-fA-F]{1,6}\})/,
  /\\[nrtbfve -/:-@[-`{-~]/,
  /&#(?:\d{1,7}|[xX][\da-fA-F]{1,6});/,
  /&[A-Za-z][A-Za-z\d]{1,30};/,
];

const utf8 = new TextDecoder();

function fromBytes(token: string): string {
  const [, ...parts] = token.split(/[%\\]/);
  const bytes = parts.map((part) => (/^\d{3}$/.test(part) ? parseInt(part, 8) : parseInt(part.slice(-2), 16)));
  return bytes.length > 1 ? utf8.decode(Uint8Array.from(bytes)) : String.fromCharCode(...bytes);
}

function unescaped(token: string): string {
  const character = (code: number): string => (code <= 0x10ffff ? String.fromCodePoint(code) : token);
  if (token.length === 2) return LETTERS[token.charAt(1)] ?? token.charAt(1);
  if (token.startsWith('\\u')) return character(parseInt(token.replace(/^\\u\{?/, ''), 16));
  // Not by HTML's rules, which would refuse a character that is written as its two surrogates.
  if (token.startsWith('&#')) return character(Number(`0${token.slice(2, -1)}`));
  return token.startsWith('&') ? decodeHTMLStrict(token) : fromBytes(token);
}

/** Those of JSON, source code, shells and Markdown; of URLs; and of HTML. */
const escapes: Encoding = {
  token: new RegExp(ESCAPES.map(({ source }) => source).join('|'), 'g'),
  hint: /[%&\\]/,
  decode: unescaped,
};

/** A colour can change inside a word, as grep's does. A code that moves the cursor parts two words. */
const terminalCodes: Encoding = {
  token: /(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,2}[@-~]|\x1b\(B/g,
  hint: /[\x1b\x9b]/,
  decode: (code) => (/(?:[mK]|\(B)$/.test(code) ? '' : ' '),
};

/** NFKC, without invisible characters, and with one hyphen. Korean and half-width kana join letters that are no marks. */
const unicodeForms: Encoding = {
  token: /\p{L}[\p{M}\u1160-\u11ff\uff9e\uff9f]{1,8}|[^\0-\x7f]/gu,
  hint: /[^\0-\x7f]/,
  base: /[A-Za-z]$/,
  decode: (token) =>
    token
      .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
      .normalize('NFKC')
      // Not the en dash or the minus sign, which stand between numbers that are apart.
      .replace(/[\u2010-\u2012]/g, '-'),
};

/** In the order in which they are undone. Escapes come twice, for a URL in a URL and for JSON in JSON. */
export const ENCODINGS: readonly Encoding[] = [escapes, escapes, terminalCodes, unicodeForms];

/** A whole text as it is meant to be read. */
export const decoded = (text: string): string =>
  ENCODINGS.reduce((soFar, { token, decode }) => soFar.replace(token, decode), text);

/** The strings and the names inside a value, which its JSON shows only in escaped form. */
export function stringsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return (Array.isArray(value) ? value : Object.entries(value).flat()).flatMap(stringsIn);
}
