import { endsInHalf } from '../../messages/surrogates.js';

export interface Pattern {
  readonly regExp: RegExp;
  /** Its form for a text that may go on. Without one, each position waits for its whole window. */
  readonly partial?: RegExp;
  /** How much text before a match can matter to it, if that is known. */
  readonly lookback?: number;
  /** A check that a regular expression cannot make, such as a checksum. */
  readonly confirm?: (match: string) => boolean;
}

export type Span = readonly [from: number, to: number];

/** What follows the longest match and is still seen: room for `\b`, and for telling that a match is longer. */
const MARGIN = 8;

/** Undecided text up to this length is read again with each piece. */
export const SHORT = 64;

/** Finds matches in a text that comes in pieces. Positions count from the start of the whole text. */
export interface Finder {
  /** Every match that starts before this position has been given. */
  readonly settled: number;
  /** Takes the next piece, and adds the matches that it settles to `found`. */
  push(piece: string, last: boolean, found: Span[]): void;
  /** One that has read the same text, and goes on by itself. */
  fork(): Finder;
}

/** Gives each search the piece, and gives the position up to which all of them are settled. */
export function searchIn(searches: readonly Finder[], piece: string, last: boolean, found: Span[]): number {
  let settled = Infinity;
  for (const search of searches) {
    search.push(piece, last, found);
    settled = Math.min(settled, search.settled);
  }
  return settled;
}

/**
 * One pattern's search of a text that comes in pieces. The text is divided into strides, and a match that starts in a
 * stride sees a window: the stride, with `reach` characters on either side. Windows depend on the text alone, never on
 * where it was cut, so every cutting finds the same matches, whatever the pattern does. The partial pattern only tells
 * sooner what the window would.
 */
export class Search implements Finder {
  settled = 0;
  private text = '';
  /** The position of `text`, whose start is dropped as the strides pass. */
  private base = 0;
  private ended = false;
  /** The length at which the partial pattern is worth another try. */
  private retryAt = 0;
  /** A match from `settled` that outgrew its window, and the end of the window that it is to be tried in next. */
  private long?: { readonly to: number; readonly edge: number };

  constructor(
    private readonly pattern: Pattern,
    private readonly reach: number,
  ) {}

  fork(): Search {
    return Object.assign(new Search(this.pattern, this.reach), this);
  }

  /** Passes over text in which no match starts before `position`. `tail`, from `base`, is the end of the text so far. */
  skipTo(position: number, tail: string, base: number): void {
    this.settled = position;
    this.text = tail;
    this.base = base;
  }

  push(piece: string, last: boolean, found: Span[]): void {
    this.text += piece;
    this.ended = last;
    while (this.settled < this.length && (this.long ? this.follow(this.long, found) : this.step(found)));
  }

  private get length(): number {
    return this.base + this.text.length;
  }

  /** Goes to the next match, or as far as it can tell that there is none. Says whether to go on. */
  private step(found: Span[]): boolean {
    const { reach, settled, length } = this;
    const { regExp, partial, lookback = Infinity } = this.pattern;
    // A shorter stride holds less back, and reads each character more often.
    const stride = Math.ceil(reach / 8);
    const start = settled - (settled % stride);
    const end = start + stride;
    const edge = end + reach + MARGIN;
    const whole = this.ended || length >= edge;
    if (!whole && (!partial || length < this.retryAt)) return false;

    // Where a pattern cannot see the start of its window, what the partial one decides holds for later strides too.
    const local = lookback <= reach;
    this.dropBefore(local ? settled - lookback : start - reach);
    const window = length > edge ? this.text.slice(0, edge - this.base) : this.text;
    if (!partial || (whole && !local)) return this.judge(this.first(regExp, window), end, edge, found);

    const known = endsInHalf(window) ? window.slice(0, -1) : window;
    const seen = this.base + known.length;
    const span = this.first(partial, known);
    const [from, to] = span ?? [seen, seen];
    if (whole) {
      if (from < end) return this.judge(this.first(regExp, window), end, edge, found);
      this.settled = from;
      return true;
    }
    if (!local && from >= end) return this.judge(span, end, undefined, found);
    if (to < seen || (span && from < settled)) return this.judge(span, Infinity, undefined, found);
    this.settled = Math.max(settled, from);
    // Waiting for a share of what is held keeps the rereading linear, however large the reach is.
    this.retryAt = length - from > SHORT ? length + ((length - from) >> 3) : 0;
    return false;
  }

  private dropBefore(position: number): void {
    if (position <= this.base) return;
    this.text = this.text.slice(position - this.base);
    this.base = position;
  }

  private first(regExp: RegExp, window: string): Span | undefined {
    regExp.lastIndex = this.settled - this.base;
    const match = regExp.exec(window);
    return match ? [this.base + match.index, this.base + regExp.lastIndex] : undefined;
  }

  /** Passes a match that starts before `end`, or else goes there. One that has met an `edge` may be longer yet. */
  private judge(span: Span | undefined, end: number, edge: number | undefined, found: Span[]): true {
    const { settled, base } = this;
    const [from, to] = span ?? [end, end];
    if (from >= end) {
      this.settled = Math.min(end, this.length);
    } else if (
      from === to ||
      from < settled ||
      this.pattern.confirm?.(this.text.slice(from - base, to - base)) === false
    ) {
      // Under the `u` flag, a search from the middle of a surrogate pair steps back to a position that it has passed.
      this.settled = Math.max(settled, from) + 1;
    } else if (edge !== undefined && to - from > this.reach) {
      this.settled = from;
      this.extend(to, edge, found);
    } else {
      this.accept(from, to, found);
    }
    return true;
  }

  /** Gives a long match a larger window, if it may go on. That grows by a share, which keeps the rereading linear. */
  private extend(to: number, edge: number, found: Span[]): void {
    const { reach, settled } = this;
    if ((this.ended && edge > this.length) || edge - to >= reach + MARGIN) return this.accept(settled, to, found);
    this.long = { to, edge: edge + Math.max(reach, (edge - settled) >> 2) };
  }

  private follow({ to, edge }: NonNullable<Search['long']>, found: Span[]): boolean {
    if (this.length < edge && !this.ended) return false;
    const { regExp } = this.pattern;
    const sticky = new RegExp(regExp, regExp.flags.replace('g', 'y'));
    sticky.lastIndex = this.settled - this.base;
    const matches = sticky.test(this.text.slice(0, edge - this.base));
    // If more text undoes the match, it stays redacted as far as it had come.
    if (matches) this.extend(Math.max(to, this.base + sticky.lastIndex), edge, found);
    else this.accept(this.settled, to, found);
    return true;
  }

  private accept(from: number, to: number, found: Span[]): void {
    found.push([from, to]);
    this.settled = to;
    this.long = undefined;
  }
}
