import { sizeOf } from './limits.js';

/** Deeper than any provider's metadata, and shallow enough for the stack. */
const DEEPEST = 256;

type Limit = 'replyChars' | 'imageChars';

export class ReplyTooLarge extends Error {
  constructor(most: number, limit: Limit = 'replyChars') {
    super(`The model wrote more than ${most} characters (limits.${limit})`);
  }
}

/** Counts what a model writes in one call, and throws `ReplyTooLarge` once that is past the limit. */
export class ReplySize {
  private size = 0;

  constructor(
    private readonly most: number,
    private readonly limit?: Limit,
  ) {}

  add(chars: number): void {
    // Not `>`, so that data too deep to measure is too large.
    if ((this.size += chars) <= this.most) return;
    throw new ReplyTooLarge(this.most, this.limit);
  }

  addData(data: unknown): void {
    if (data !== undefined && this.most < Infinity) this.add(sizeOf(data, DEEPEST, this.most));
  }
}
