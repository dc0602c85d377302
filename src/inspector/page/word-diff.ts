export interface Piece {
  readonly text: string;
  /** The other side does not have it. */
  readonly differs: boolean;
}

const wordsIn = (text: string): string[] => text.match(/[\p{L}\p{N}]+|\s+|./gsu) ?? [];

function add(pieces: Piece[], text: string, differs: boolean): void {
  const earlier = pieces.at(-1)?.differs === differs ? pieces.pop()?.text : '';
  pieces.push({ text: `${earlier}${text}`, differs });
}

/** Both texts in pieces, by their longest common subsequence of words. The server has bounded their length. */
export function wordDiff(before: string, after: string): [before: Piece[], after: Piece[]] {
  const [a, b] = [wordsIn(before), wordsIn(after)];
  const table = new Uint16Array((a.length + 1) * (b.length + 1));
  const common = (i: number, j: number): number => table[i * (b.length + 1) + j] as number;
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      table[i * (b.length + 1) + j] =
        a[i] === b[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }
  const sides: [Piece[], Piece[]] = [[], []];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    const same = a[i] === b[j];
    const removed = !same && i < a.length && (j === b.length || common(i + 1, j) >= common(i, j + 1));
    if (same || removed) add(sides[0], a[i++] as string, !same);
    if (!removed) add(sides[1], b[j++] as string, !same);
  }
  return sides;
}
