export interface Pattern {
  readonly regExp: RegExp;
  /** A check that a regular expression cannot make, such as a checksum. */
  readonly confirm?: (match: string) => boolean;
}

export interface Rules {
  /** Their expressions are global. */
  readonly patterns: readonly Pattern[];
  readonly replacement: string;
  readonly maxMatchLength: number;
}

/** Work that pauses whenever it needs text that has not come yet. */
type Reading<Value> = Generator<undefined, Value, undefined>;

/** What follows the longest match and is still seen: room for `\b`, and for telling that a match is longer. */
const MARGIN = 8;

const widthAt = (text: string, at: number): number => ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);

/**
 * The redaction of one text, which may come in pieces. It moves in strides, and shows the patterns each stride with
 * `maxMatchLength` characters on either side. Those windows depend on the text alone, and never on where it was cut,
 * so every cutting gives one output, whatever the patterns do. Positions count from the start of the whole text.
 */
export class Redaction {
  private text = '';
  /** The position of `text`, whose start is dropped as the strides pass. */
  private base = 0;
  private ended = false;
  private output = '';
  private readonly strides = this.stride();

  constructor(private readonly rules: Rules) {}

  /** Takes the next piece, and gives the output that it settles. */
  push(piece: string, last = false): string {
    this.text += piece;
    this.ended = last;
    this.strides.next();
    const { output } = this;
    this.output = '';
    return output;
  }

  private get length(): number {
    return this.base + this.text.length;
  }

  private slice(from: number, to: number): string {
    return this.text.slice(from - this.base, to - this.base);
  }

  private *stride(): Reading<void> {
    const { patterns, replacement, maxMatchLength } = this.rules;
    // A shorter stride holds less back, and reads each character more often.
    const stride = Math.ceil(maxMatchLength / 8);
    const searches = patterns.map((pattern) => ({ ...pattern, next: 0 }));
    let written = 0;

    for (let start = 0; !this.ended || start < this.length;) {
      const edge = start + stride + maxMatchLength + MARGIN;
      while (this.length < edge && !this.ended) yield;
      const { base } = this;
      const window = this.slice(base, edge);
      const end = start + stride - 1 + widthAt(window, start + stride - 1 - base);

      const spans: (readonly [from: number, to: number])[] = [];
      for (const search of searches) {
        const { regExp, confirm } = search;
        for (search.next = Math.max(search.next, start); search.next < end;) {
          regExp.lastIndex = search.next - base;
          const match = regExp.exec(window);
          if (!match || base + match.index >= end) break;
          const [found] = match;
          const from = base + match.index;
          if (found === '' || confirm?.(found) === false || from < search.next) {
            search.next = Math.max(search.next + 1, from + widthAt(window, match.index));
            continue;
          }
          search.next = from + found.length;
          if (found.length > maxMatchLength) search.next = yield* this.follow(regExp, from, search.next, edge);
          spans.push([from, search.next]);
        }
      }

      // Matches that overlap share one replacement, so that none leaves a part of another showing.
      for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
        if (from >= written) this.output += this.slice(written, from) + replacement;
        written = Math.max(written, to);
      }
      if (written < end) this.output += this.slice(written, end);
      written = Math.max(written, end);
      start = end;
      this.base = Math.max(0, start - maxMatchLength);
      this.text = this.text.slice(this.base - base);
    }
  }

  /** Where an over-long match ends. The window grows by a share of its size, which keeps the rereading linear. */
  private *follow(regExp: RegExp, from: number, to: number, edge: number): Reading<number> {
    const { maxMatchLength } = this.rules;
    const sticky = new RegExp(regExp, regExp.flags.replace('g', 'y'));
    while (edge <= this.length && edge - to < maxMatchLength + MARGIN) {
      edge += Math.max(maxMatchLength, (edge - from) >> 2);
      while (this.length < edge && !this.ended) yield;
      sticky.lastIndex = from - this.base;
      // If more text undoes the match, it stays redacted as far as it had come.
      if (!sticky.test(this.slice(this.base, edge))) break;
      to = Math.max(to, this.base + sticky.lastIndex);
    }
    return to;
  }
}
