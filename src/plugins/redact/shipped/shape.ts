import type { Pattern } from '../search.js';

/**
 * One way in which a kind is written. Its time must be linear in the text: an attempt that can still fail reads a
 * bounded stretch. It has no flags, so that one look at a piece of a stream serves for all of them.
 *
 * Only `*` and `+` may repeat without a bound, and only a class or text of a fixed length. For each round of any other
 * loop V8 keeps a place to go back to, and throws after a few million. So a value with escapes is read lazily, up to
 * what ends it.
 */
export type Shape = Pick<Pattern, 'regExp' | 'confirm'> & Partial<Pick<Pattern, 'reach'>>;

type Part = RegExp | string;

const sourceOf = (part: Part): string => (typeof part === 'string' ? part : `(?:${part.source})`);

/** Joins expressions, and strings that are their source. */
export const sequence = (...parts: readonly Part[]): RegExp => new RegExp(parts.map(sourceOf).join(''));

export const anyOf = (...parts: readonly Part[]): RegExp => new RegExp(parts.map(sourceOf).join('|'));

/** In place of `{least,}`, which is such a loop. */
export const atLeast = (least: number, { source }: RegExp): RegExp => new RegExp(`${source}{${least}}${source}*`);

/** A lookbehind, which leaves what names a value out of the match. */
export const after = (...parts: readonly Part[]): RegExp => sequence('(?<=', ...parts, ')');

/** In place of the `i` flag, for an expression with no letter in a class. */
export const anyCase = ({ source }: RegExp): RegExp =>
  new RegExp(source.replace(/(?<!\\)[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`));

export const digitsIn = (text: string): string => text.replace(/\D/g, '');
