import { diffArrays } from 'diff';

export interface Piece {
  readonly text: string;
  /** The other side does not have it. */
  readonly differs: boolean;
}

/** The library's own `diffWords` knows only Latin letters. */
const wordsIn = (text: string): string[] => text.match(/[\p{L}\p{N}]+|\s+|./gsu) ?? [];

/** Both texts in pieces. The server has bounded their length. */
export function wordDiff(before: string, after: string): [before: Piece[], after: Piece[]] {
  const changes = diffArrays(wordsIn(before), wordsIn(after));
  const without = (other: 'added' | 'removed'): Piece[] =>
    changes
      .filter((change) => !change[other])
      .map(({ value, added, removed }) => ({ text: value.join(''), differs: added || removed }));
  return [without('added'), without('removed')];
}
