// Nearly all of a reply is prose in which nothing starts. One look at a piece can tell that for many patterns at once.
import { endsInHalf, partialOf } from '../text/partial.js';
import { Search, searchIn, SHORT, type Finder, type Pattern, type Span } from './search.js';

/** Patterns with the same flags, none of which can see the start of its window. */
export interface Group {
  readonly members: readonly Pattern[];
  /** The partial pattern for any of them. */
  readonly partial: RegExp;
  readonly lookback: number;
}

function partialOfAny(members: readonly Pattern[], flags: string): RegExp | undefined {
  try {
    return partialOf(new RegExp(members.map(({ regExp }) => `(?:${regExp.source})`).join('|'), flags)).partial;
  } catch {
    // Two of them give a capture the same name.
    return undefined;
  }
}

/** The patterns, in groups where they can be. */
export function grouped(patterns: readonly Pattern[], reach: number): (Pattern | Group)[] {
  const local = patterns.filter(({ lookback = Infinity }) => lookback <= reach);
  const groups = [...new Set(local.map(({ regExp }) => regExp.flags))].flatMap((flags) => {
    const members = local.filter(({ regExp }) => regExp.flags === flags);
    const partial = members.length > 1 && partialOfAny(members, flags);
    return partial ? { members, partial, lookback: Math.max(...members.map(({ lookback = 0 }) => lookback)) } : [];
  });
  return [...groups, ...patterns.filter((pattern) => !groups.some(({ members }) => members.includes(pattern)))];
}

/** A group's search. It finds no match by itself: it skips what holds none, and leaves the rest to its members. */
export class GroupSearch implements Finder {
  settled = 0;
  private searches: readonly Search[];
  /** The end of the text, and its position. */
  private tail = '';
  private base = 0;
  /** The members were not given the last piece. */
  private skipped = false;

  constructor(
    private readonly group: Group,
    private readonly reach: number,
  ) {
    this.searches = group.members.map((pattern) => new Search(pattern, reach));
  }

  fork(): GroupSearch {
    const searches = this.searches.map((search) => search.fork());
    return Object.assign(new GroupSearch(this.group, this.reach), this, { searches });
  }

  push(piece: string, last: boolean, found: Span[]): void {
    const { tail, base, searches } = this;
    const text = tail + piece;
    const clear = last ? undefined : this.clearTo(text);
    if (clear === undefined && this.skipped) for (const search of searches) search.skipTo(this.settled, tail, base);
    this.skipped = clear !== undefined;
    this.settled = clear ?? searchIn(searches, piece, last, found);
    this.base = Math.max(base, Math.max(this.settled, base + text.length - SHORT) - this.group.lookback);
    this.tail = text.slice(this.base - base);
  }

  /** The position before which no match starts, or undefined if the members must look. */
  private clearTo(text: string): number | undefined {
    const { partial } = this.group;
    const from = this.settled - this.base;
    // In a longer text a member sees only its window, and may match because that ends.
    if (text.length - from > Math.min(SHORT, this.reach) || endsInHalf(text)) return undefined;
    partial.lastIndex = from;
    const match = partial.exec(text);
    if (!match) return this.base + text.length;
    return match.index >= from && partial.lastIndex === text.length ? this.base + match.index : undefined;
  }
}
