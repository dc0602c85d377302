const PIECES_APART = 32;

/**
 * A text that grows by a word at a time. With `+=` it would keep every piece and a node for each, at ten times the
 * text's size, and gather them from all over the heap when it is first read.
 */
export class GrowingText {
  private joined = '';
  private pieces: string[] = [];

  get empty(): boolean {
    return this.joined === '' && this.pieces.length === 0;
  }

  add(piece: string): void {
    if (piece !== '' && this.pieces.push(piece) === PIECES_APART) this.toString();
  }

  toString(): string {
    this.joined += this.pieces.join('');
    this.pieces = [];
    return this.joined;
  }
}
