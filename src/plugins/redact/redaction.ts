import { endsInHalf } from '../../messages/surrogates.js';
import { ENCODINGS } from '../text/encodings.js';
import { Decoder } from './decoder.js';
import { GroupSearch, type Group } from './group.js';
import { Search, searchIn, type Finder, type Pattern, type Span } from './search.js';
import { Writer } from './writer.js';

export interface Rules {
  /** Their expressions are global. */
  readonly patterns: readonly (Pattern | Group)[];
  readonly replacement: string;
  readonly maxMatchLength: number;
}

/**
 * The redaction of one text, which may come in pieces. The patterns search it as it is written and as it decodes, and
 * what they find in either is replaced in the written text. Every cutting gives one output.
 */
export class Redaction {
  private readonly decoders = ENCODINGS.map((encoding) => new Decoder(encoding));
  private readonly inDecoded: readonly Finder[];
  /** Absent while decoding has changed nothing, since one search then serves for both. */
  private inWritten?: readonly Finder[];
  /** How much text the two had in common. */
  private shared = 0;
  private spans: Span[] = [];
  private readonly writer: Writer;
  /** The text that has been neither given out nor replaced, and its position. */
  private held = '';
  private written = 0;
  private settled = 0;

  constructor({ patterns, replacement, maxMatchLength }: Rules) {
    this.inDecoded = patterns.map((one) =>
      'members' in one ? new GroupSearch(one, maxMatchLength) : new Search(one, maxMatchLength),
    );
    this.writer = new Writer(replacement);
  }

  /** Takes the next piece, and gives the output that it settles. */
  push(piece: string, last = false): string {
    this.held += piece;
    const { decoders } = this;
    const meant = decoders.reduce((text, decoder) => decoder.push(text, last), piece);
    let unsearched = piece;
    if (!this.inWritten) {
      if (!decoders.some(({ changed }) => changed)) {
        this.shared += meant.length;
        return this.release(searchIn(this.inDecoded, meant, last, this.spans), last);
      }
      this.inWritten = this.inDecoded.map((search) => search.fork());
      unsearched = this.held.slice(this.shared - this.written);
    }
    const asWritten = searchIn(this.inWritten, unsearched, last, this.spans);
    return this.release(Math.min(asWritten, this.searchDecoded(meant, last)), last);
  }

  /** Its matches, and the position that it gives, are those of the written text. */
  private searchDecoded(meant: string, last: boolean): number {
    const { decoders } = this;
    const found: Span[] = [];
    const settled = searchIn(this.inDecoded, meant, last, found);
    for (const [from, to] of found) {
      this.spans.push([
        decoders.reduceRight((at, decoder) => decoder.startOf(at), from),
        decoders.reduceRight((at, decoder) => decoder.endOf(at), to),
      ]);
    }
    return decoders.reduceRight((at, decoder) => decoder.passTo(at), settled);
  }

  private release(settled: number, last: boolean): string {
    if (settled <= this.settled && !last) return '';
    this.settled = settled;
    let output = '';
    if (this.spans.length > 0) {
      const spans = this.spans.sort(([a], [b]) => a - b);
      this.spans = spans.filter(([from]) => from >= settled);
      // Matches that overlap share one replacement, so that none leaves a part of another showing.
      for (const [from, to] of spans.slice(0, spans.length - this.spans.length)) {
        const first = from >= this.written;
        output += this.writer.show(this.take(from));
        output += this.writer.hide(this.take(to), first);
      }
    }
    const half = !last && settled > this.written && endsInHalf(this.held.charAt(settled - this.written - 1));
    return output + this.writer.show(this.take(settled - Number(half)));
  }

  /** Takes the held text before a position. */
  private take(to: number): string {
    if (to <= this.written) return '';
    const taken = this.held.slice(0, to - this.written);
    this.held = this.held.slice(taken.length);
    this.written += taken.length;
    return taken;
  }
}
