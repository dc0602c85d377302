// A value in a JSON string is written with escapes. A model that reads past the JSON passes the value on without them.
import { attempt } from '../../errors/errors.js';
import { parsed } from '../../messages/json.js';

/** How many JSON strings deep a text ends, if it starts at `depth`. A quote inside a string has a backslash for each level. */
export function depthAfter(text: string, depth: number): number {
  for (const [token] of text.matchAll(/\\+["n]?|["\n]/g)) {
    const backslashes = token.length - 1;
    if (token === '\n') depth = 0;
    // No string holds a line break of its own level, so a stray quote counts only on its own line.
    else if (token.endsWith('n')) depth = Math.min(depth, levelOf(backslashes));
    else if (token.endsWith('"')) depth = levelOf(backslashes + 1) - Number(depth >= levelOf(backslashes + 1));
  }
  return depth;
}

/** One more than how often it can be halved. */
const levelOf = (count: number): number => Math.log2(count & -count) + 1;

/** The value with so many levels of escapes undone, as far as they are JSON's. */
export function unquoted(value: string, levels: number): string {
  const meant = levels > 0 ? attempt(() => JSON.parse(`"${value}"`) as string) : undefined;
  return meant === undefined ? value : unquoted(meant, levels - 1);
}

/** Marks with what is left of the number that they were in. */
const IN_NUMBER = /[-+.\d]{0,32}(?:\[redacted[^\]"]{0,32}\][-+.\deE]{0,32})+/g;

/** A masked text that is JSON if the original was: a number that now has a mark becomes a string. */
export function stillJson(original: string, masked: string): string {
  if (masked === original || typeof parsed(original) !== 'object') return masked;
  let [depth, read] = [0, 0];
  return masked.replace(IN_NUMBER, (number, at: number) => {
    [depth, read] = [depthAfter(masked.slice(read, at), depth), at];
    return depth === 0 ? `"${number}"` : number;
  });
}
