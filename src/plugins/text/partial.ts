import { visitRegExpAST, type AST } from '@eslint-community/regexpp';
import { asSource, lookbackOf, treeOf } from './syntax.js';

export interface Analysis {
  readonly partial?: RegExp;
  /** How many code units before a match can matter to it. */
  readonly lookback?: number;
  /** Why there is no partial pattern. */
  readonly obstacle?: string;
}

/** The end of the text. It is written once for each part, so `$` keeps a source short, but the `m` flag changes that. */
const endIn = ({ raw }: AST.Pattern, flags: string): string =>
  flags.includes('m') || /\(\?[is]*m/.test(raw) ? '(?![\\s\\S])' : '$';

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

/** Whether it cannot match without some literal text, which may be in a lookbehind. */
function isLiteral(node: AST.Element): boolean {
  if (node.type === 'Quantifier') return node.min > 0 && isLiteral(node.element);
  if (!('alternatives' in node)) return node.type === 'Character';
  if (node.type === 'Assertion' && (node.negate || node.kind === 'lookahead')) return false;
  return node.alternatives.every(({ elements }) => elements.some(isLiteral));
}

/** The sources of a pattern's forms in which the end of the text can stand for its later parts. */
function formsOf(tree: AST.Pattern, flags: string): Record<'partial' | 'begun', () => string> {
  const unicode = /[uv]/.test(flags);
  const end = endIn(tree, flags);
  let captures = 0;
  const branches = ({ alternatives }: { alternatives: AST.Alternative[] }, write: typeof exact): string =>
    alternatives.map(({ elements }) => elements.map((element) => write(element)).join('')).join('|');
  const group = (node: AST.Group | AST.CapturingGroup, write: typeof exact): string =>
    `(?${(node.type === 'Group' && node.modifiers?.raw) || ''}:${branches(node, write)})`;
  const repeated = ({ element, min, max, greedy }: AST.Quantifier, write: typeof exact): string =>
    `(?:${write(element)}){${min},${max === Infinity ? '' : max}}${greedy ? '' : '?'}`;

  const character = (code: number): string =>
    unicode ? `\\u{${code.toString(16)}}` : asSource(String.fromCharCode(code));

  /** As it was, less its captures, whose names and numbers would clash once a lookahead is written twice. */
  function exact(node: AST.Element): string {
    if (node.type === 'Character') return character(node.value);
    // Its capture is gone. Only `begun` meets one, and may miss the matches that close.
    if (node.type === 'Backreference') return '(?:(?!))';
    if (node.type === 'Quantifier') return repeated(node, exact);
    if (node.type === 'Group' || node.type === 'CapturingGroup') return group(node, exact);
    if (node.type !== 'Assertion' || !('alternatives' in node)) return node.raw;
    return `(?${node.kind === 'lookbehind' ? '<' : ''}${node.negate ? '!' : '='}${branches(node, exact)})`;
  }

  function partial(node: AST.Element): string {
    if (node.type === 'Quantifier' && isCharacter(node.element)) {
      // The same as below, in a form that an engine runs as a plain loop.
      return node.min === 0 ? exact(node) : `(?:${exact(node)}|(?:${exact(node.element)}){0,${node.min - 1}}${end})`;
    }
    if (node.type === 'Quantifier') return repeated(node, partial);
    if (node.type === 'Group' || node.type === 'CapturingGroup') return group(node, partial);
    if (node.type !== 'Assertion' || node.kind !== 'lookahead') return `(?:${exact(node)}|${end})`;
    // A lookahead that reads to the end takes the match there. The capture keeps it from backtracking, as it never did.
    const capture = ++captures;
    return `(?:(?=(${branches(node, partial)}))\\${capture}${end}|${exact(node)})`;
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

  /** As it was up to the end of its first literal text, and partial from there. */
  function begun({ alternatives }: { alternatives: AST.Alternative[] }): string {
    const each = alternatives.map(({ elements }) => {
      let opened = false;
      const parts = elements.map((node, at) => {
        if (opened) return partial(node);
        opened = isLiteral(node) && !(node.type === 'Character' && elements[at + 1]?.type === 'Character');
        const isGroup = node.type === 'CapturingGroup' || (node.type === 'Group' && !node.modifiers);
        return isGroup ? `(?:${begun(node)})` : exact(node);
      });
      return parts.join('');
    });
    return each.join('|');
  }

  return { partial: () => openings(tree), begun: () => begun(tree) };
}

/** Undefined if the engine refuses it for its size, which it does only when it is first run. */
function runnable(source: string, flags: string): RegExp | undefined {
  try {
    const regExp = new RegExp(source, flags);
    regExp.test('');
    return regExp;
  } catch {
    return undefined;
  }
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
  const { flags } = regExp;
  const partial = runnable(formsOf(tree, flags).partial(), flags);
  if (!partial) return { obstacle: 'too many parts' };
  return { partial, lookback: lookbackOf(tree) * (/[uv]/.test(flags) ? 2 : 1) };
}

/**
 * The pattern, but once its literal opening has matched, as `<secret>` in `<secret>.*?</secret>`, the end of the text
 * does for the rest. Undefined if it has no literal text.
 */
export function begunOf(regExp: RegExp): RegExp | undefined {
  const tree = treeOf(regExp);
  if (!tree?.alternatives.some(({ elements }) => elements.some(isLiteral))) return undefined;
  return runnable(formsOf(tree, regExp.flags).begun(), regExp.flags);
}
