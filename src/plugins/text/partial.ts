import { visitRegExpAST, type AST } from '@eslint-community/regexpp';
import { asSource, lookbackOf, treeOf } from './syntax.js';

export interface Analysis {
  readonly partial?: RegExp;
  /** How many code units before a match can matter to it. */
  readonly lookback?: number;
  /** Why there is no partial pattern. */
  readonly obstacle?: string;
}

/** Not `$`, whose meaning the `m` flag changes. */
const END = '(?![\\s\\S])';

const inLookbehind = ({ parent }: AST.Node): boolean =>
  parent !== null && ((parent.type === 'Assertion' && parent.kind === 'lookbehind') || inLookbehind(parent));

const isCharacter = ({ type }: AST.Element): boolean =>
  type === 'Character' || type === 'CharacterSet' || type === 'CharacterClass';

function obstacleIn(tree: AST.Pattern): string | undefined {
  let obstacle: string | undefined;
  visitRegExpAST(tree, {
    onBackreferenceEnter: () => (obstacle = 'a backreference'),
    onClassStringDisjunctionEnter: () => (obstacle = 'a set of strings'),
    onCharacterSetEnter(set) {
      if (set.kind === 'property' && set.strings) obstacle = 'a set of strings';
    },
    onAssertionEnter(assertion) {
      if (assertion.kind === 'lookahead' && inLookbehind(assertion)) obstacle = 'a lookahead inside a lookbehind';
    },
  });
  return obstacle;
}

function partialSource(tree: AST.Pattern, unicode: boolean): string {
  let captures = 0;
  const branches = ({ alternatives }: { alternatives: AST.Alternative[] }, write: typeof exact): string =>
    alternatives.map(({ elements }) => elements.map((element) => write(element)).join('')).join('|');
  const group = (node: AST.Group | AST.CapturingGroup, write: typeof exact): string =>
    `(?${(node.type === 'Group' && node.modifiers?.raw) || ''}:${branches(node, write)})`;
  const repeated = ({ element, min, max, greedy }: AST.Quantifier, write: typeof exact): string =>
    `(?:${write(element)}){${min},${max === Infinity ? '' : max}}${greedy ? '' : '?'}`;

  /** As it was, less its captures, whose names and numbers would clash once a lookahead is written twice. */
  function exact(node: AST.Element): string {
    if (node.type === 'Character')
      return unicode ? `\\u{${node.value.toString(16)}}` : asSource(String.fromCharCode(node.value));
    if (node.type === 'Quantifier') return repeated(node, exact);
    if (node.type === 'Group' || node.type === 'CapturingGroup') return group(node, exact);
    if (node.type !== 'Assertion' || !('alternatives' in node)) return node.raw;
    return `(?${node.kind === 'lookbehind' ? '<' : ''}${node.negate ? '!' : '='}${branches(node, exact)})`;
  }

  function partial(node: AST.Element): string {
    if (node.type === 'Quantifier' && isCharacter(node.element)) {
      // The same as below, in a form that an engine runs as a plain loop.
      return node.min === 0 ? exact(node) : `(?:${exact(node)}|(?:${exact(node.element)}){0,${node.min - 1}}${END})`;
    }
    if (node.type === 'Quantifier') return repeated(node, partial);
    if (node.type === 'Group' || node.type === 'CapturingGroup') return group(node, partial);
    if (node.type !== 'Assertion' || node.kind !== 'lookahead') return `(?:${exact(node)}|${END})`;
    // A lookahead that reads to the end takes the match there. The capture keeps it from backtracking, as it never did.
    const capture = ++captures;
    return `(?:(?=(${branches(node, partial)}))\\${capture}${END}|${exact(node)})`;
  }

  /** Until a match has a character it is not at the end, and a plain start lets an engine skip through the text. */
  function opening([first, ...rest]: readonly AST.Element[]): string {
    if (!first) return '';
    if (first.type === 'Assertion' && first.kind !== 'lookahead') return exact(first) + opening(rest);
    const isGroup = first.type === 'CapturingGroup' || (first.type === 'Group' && !first.modifiers);
    const start = isGroup ? `(?:${openings(first)})` : isCharacter(first) ? exact(first) : partial(first);
    return start + rest.map((element) => partial(element)).join('');
  }
  const openings = ({ alternatives }: { alternatives: AST.Alternative[] }): string =>
    alternatives.map(({ elements }) => opening(elements)).join('|');

  return openings(tree);
}

/**
 * The pattern for a text that may go on. It tries what the original tries, in the same order, but each of its parts
 * also matches the end of the text. So a match that reaches the end is undecided, and any other result is the
 * original's, whatever text follows. A match may always start at the end, whether or not this finds one there.
 */
export function partialOf(regExp: RegExp): Analysis {
  const tree = treeOf(regExp);
  if (!tree) return { obstacle: 'syntax that is too new' };
  const obstacle = obstacleIn(tree);
  if (obstacle) return { obstacle };
  try {
    const unicode = /[uv]/.test(regExp.flags);
    const partial = new RegExp(partialSource(tree, unicode), regExp.flags);
    // An engine refuses a pattern for its size only when it is first run.
    partial.test('');
    return { partial, lookback: lookbackOf(tree) * (unicode ? 2 : 1) };
  } catch {
    return { obstacle: 'too many parts' };
  }
}
