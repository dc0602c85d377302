// Patterns that are valid, and do not mean what their author thinks.
import type * as z from 'zod';
import { literalIn } from '../options.js';
import { strayAnchor, treeOf } from './syntax.js';

export interface Doubt {
  readonly message: string;
  /** It may be intended, so it is only a warning. */
  readonly mayBeMeant?: boolean;
}

/** A doubt, and the option that it is about. */
export interface Finding extends Doubt {
  readonly path: readonly (string | number)[];
}

/** Makes an error of each doubt that cannot be intended. */
export function refuseMistakes(doubts: readonly (Doubt & Partial<Finding>)[], ctx: z.RefinementCtx): void {
  for (const { mayBeMeant, message, path = [] } of doubts) {
    if (!mayBeMeant) ctx.addIssue({ code: 'custom', message, path: [...path] });
  }
}

export interface PatternUse {
  /** What to write for a path that was taken for an expression. */
  readonly forPath: (path: string) => string;
  /** A match lets something through, so matching too much is as unsafe as matching too little. */
  readonly allows?: boolean;
}

const quoted = (text: string): string => JSON.stringify(text);

/** `/plum/i` is what it seems, and `/srv/ui` is not. The expression matches the path, and more. */
function pathOrLiteral(given: string, { forPath, allows }: PatternUse): Doubt | undefined {
  const literal = literalIn(given);
  if (!literal) return undefined;
  const { source, flags } = literal;
  const hasSlash = source.replace(/\\.|\[.*?\]/gs, '').includes('/');
  if (!hasSlash && (!/^[\p{L}\p{M}\d_. -]+$/u.test(source) || /^(?:i|g|gi)$/.test(flags))) return undefined;
  const message =
    `is read as the expression ${quoted(source)} with ${flags ? `the flags ${quoted(flags)}` : 'no flags'}, ` +
    `and not as the path ${given}. For the path, write ${forPath(given)}. ` +
    `For the expression, write ${quoted(`/(?:${source.replace(/(?<!\\)\//g, '\\/')})/${flags}`)}`;
  return { message, mayBeMeant: !allows };
}

const TWICE = 'In a string, each backslash has to be written twice';
/** Repeats that are meant: `w{3}.`, and an `s*` that ends a word, as in `https*://` and `^logs*$`. */
const MEANT = /w\{3\}(?=\.|\[\.\])|(?<=[a-z])s\*(?=:\/|[/$|)]|$)/g;
/** As in `password*`, which is a glob by habit, and finds the word all the same. */
const ENDS_A_WORD = /(?<=[a-z])[dw]\*(?=[|)]|$)/g;
const COUNTED = /(?:[dsw]|(?<![A-Z])S)(?:[+*]|\{\d+,?\d*\})/;
/** `dd` alone is a command, and `www` is a host. */
const WRITTEN_OUT = /(?<![a-z])(?:d{3,}|dd[-/:.]d{2,}|w{4,})(?![a-z])/;

/** JavaScript and JSON5 read '\s+' as 's+'. */
function lostBackslash(given: string): Doubt | undefined {
  if (given.includes('\\')) return undefined;
  const rest = given.replace(MEANT, ' ');
  const [sure] = COUNTED.exec(rest.replace(ENDS_A_WORD, ' ')) ?? WRITTEN_OUT.exec(given) ?? [];
  const bare = sure ?? COUNTED.exec(rest)?.[0];
  if (!bare) return undefined;
  const letters = /[dswS]/g;
  const message =
    `repeats a letter in ${bare}, where ${bare.replace(letters, '\\$&')} was probably meant. ${TWICE}. ` +
    `For the letter itself, write ${bare.replace(letters, '(?:$&)')}`;
  return { message, mayBeMeant: !sure };
}

/** At the end of a pattern, `/*` still finds the folder's name. */
function glob(given: string): Doubt | undefined {
  const [, next] = /\w\/\*($|[./])/.exec(given) ?? [];
  if (next === undefined) return undefined;
  return { message: 'is a regular expression, in which /* means any number of slashes. Write /.*', mayBeMeant: !next };
}

function backspace(given: RegExp | string): Doubt | undefined {
  if (!String(given).includes('\b')) return undefined;
  return { message: `holds a backspace character where \\b was probably meant. ${TWICE}` };
}

function neverMatches(regExp: RegExp): Doubt | undefined {
  const tree = regExp.multiline ? undefined : treeOf(regExp);
  const anchor = tree && strayAnchor(tree);
  if (!anchor) return undefined;
  const where = anchor === '$' ? 'after $, which is the end' : 'before ^, which is the start';
  return { message: `can never match the text ${where}. For the character itself, write \\${anchor}. ${TWICE}` };
}

/** `regExp` is what `given` was read as. */
export function doubtsAbout(given: RegExp | string, regExp: RegExp, use: PatternUse): Doubt[] {
  const isText = typeof given === 'string';
  const ofText = isText ? [pathOrLiteral(given, use), lostBackslash(given), glob(given)] : [];
  return [backspace(given), neverMatches(regExp), ...ofText]
    .filter((doubt) => doubt !== undefined)
    .map((doubt) => ({ ...doubt, message: `${isText ? quoted(given) : String(given)} ${doubt.message}` }));
}
