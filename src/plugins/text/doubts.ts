import { literalIn } from '../options.js';

const quoted = (text: string): string => JSON.stringify(text);

/** What to write for a path that was taken for an expression. */
type ForPath = (path: string) => string;

/** `/plum/i` is what it seems, and `/srv/ui` is not. */
function pathOrLiteral(given: string, forPath: ForPath): string | undefined {
  const literal = literalIn(given);
  if (!literal) return undefined;
  const { source, flags } = literal;
  const hasSlash = source.replace(/\\.|\[.*?\]/gs, '').includes('/');
  if (!hasSlash && (!/^[\p{L}\p{M}\d_. -]+$/u.test(source) || /^(?:i|g|gi)$/.test(flags))) return undefined;
  return (
    `is read as the expression ${quoted(source)} with ${flags ? `the flags ${quoted(flags)}` : 'no flags'}, ` +
    `and not as the path ${given}. For the path, write ${forPath(given)}. ` +
    `For the expression, write ${quoted(`/(?:${source.replace(/(?<!\\)\//g, '\\/')})/${flags}`)}`
  );
}

/** Repeats that are meant: `w{3}.`, and an `s*` that ends a word, as in `https*://` and `^logs*$`. */
const MEANT = /w\{3\}(?=\.|\[\.\])|(?<=[a-z])s\*(?=:\/|[/$|)]|$)/g;
const COUNTED = /[dsw](?:[+*]|\{\d+,?\d*\})/;
/** `dd` alone is a command, and `www` is a host. */
const WRITTEN_OUT = /(?<![a-z])(?:d{3,}|dd[-/:.]d{2,}|w{4,})(?![a-z])/;

function lostBackslash(given: string): string | undefined {
  const advice = 'In a string, each backslash has to be written twice';
  if (given.includes('\b')) return `holds a backspace character where \\b was probably meant. ${advice}`;
  // JavaScript and JSON5 read '\s+' as 's+'.
  if (given.includes('\\')) return undefined;
  const [bare] = COUNTED.exec(given.replace(MEANT, ' ')) ?? WRITTEN_OUT.exec(given) ?? [];
  return bare && `repeats a letter in ${bare}, where ${bare.replace(/[dsw]/g, '\\$&')} was probably meant. ${advice}`;
}

const glob = (given: string): string | undefined =>
  /\w\/\*(?:$|[./])/.test(given)
    ? 'is a regular expression, in which /* means any number of slashes. Write /.*'
    : undefined;

/** The ways in which a pattern that was given as a string probably does not mean what its author thinks. */
export const doubtsAbout = (given: RegExp | string, forPath: ForPath): string[] =>
  typeof given === 'string'
    ? [pathOrLiteral, lostBackslash, glob]
        .flatMap((doubt) => doubt(given, forPath) ?? [])
        .map((why) => `${quoted(given)} ${why}`)
    : [];
