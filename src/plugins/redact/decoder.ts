import { endsInHalf } from '../../messages/surrogates.js';
import type { Encoding } from '../text/encodings.js';
import { partialOf } from '../text/partial.js';

/** The input from `from` to `to` became the output from `start` to `end`. */
interface Edit {
  readonly from: number;
  readonly to: number;
  readonly start: number;
  readonly end: number;
}

const partials = new WeakMap<RegExp, RegExp>();

function partialFor(token: RegExp): RegExp {
  if (!partials.has(token)) partials.set(token, partialOf(token).partial as RegExp);
  return partials.get(token) as RegExp;
}

/** Undoes one encoding in a text that comes in pieces, and knows where each character of its output came from. */
export class Decoder {
  private held = '';
  private read = 0;
  private written = 0;
  private readonly edits: Edit[] = [];

  constructor(private readonly encoding: Encoding) {}

  /** Whether its output has differed from its input. */
  get changed(): boolean {
    return this.edits.length > 0;
  }

  /** Gives the output that the piece settles. What may be the start of a token waits for the next. */
  push(piece: string, last: boolean): string {
    const { token, hint, base, decode } = this.encoding;
    const given = this.held + piece;
    const text = !last && endsInHalf(given) ? given.slice(0, -1) : given;
    let settled = text.length;
    let output = '';
    let copied = 0;
    if (hint.test(text)) {
      const regExp = last ? token : partialFor(token);
      regExp.lastIndex = 0;
      for (let match; (match = regExp.exec(text));) {
        const { 0: found, index } = match;
        if (!last && index + found.length === text.length) {
          settled = index;
          break;
        }
        // V8 takes the middle of a surrogate pair for the end of the text.
        if (found === '') regExp.lastIndex = index + 1;
        const meant = found && decode(found);
        if (meant === found) continue;
        output += text.slice(copied, index);
        copied = index + found.length;
        const start = this.written + output.length;
        this.edits.push({ from: this.read + index, to: this.read + copied, start, end: start + meant.length });
        output += meant;
      }
    } else if (!last && base?.test(text)) {
      settled--;
    }
    output += text.slice(copied, settled);
    this.held = given.slice(settled);
    this.read += settled;
    this.written += output.length;
    return output;
  }

  /** Where, in the input, the output's character at this position starts. */
  startOf(position: number): number {
    const edit = this.edits[this.editAt(position)];
    if (!edit) return position;
    return position < edit.end ? edit.from : edit.to + position - edit.end;
  }

  /** Where, in the input, the output's character before this position ends. */
  endOf(position: number): number {
    const edit = this.edits[this.editAt(position - 1)];
    if (!edit) return position;
    return edit.to + Math.max(0, position - edit.end);
  }

  /** `startOf`, for a position before which nothing more will be asked. */
  passTo(position: number): number {
    const passed = this.editAt(position);
    if (passed > 0) this.edits.splice(0, passed);
    return this.startOf(position);
  }

  /** The index of the last edit that starts at or before the position, or -1. */
  private editAt(position: number): number {
    let low = 0;
    for (let high = this.edits.length; low < high;) {
      const middle = (low + high) >> 1;
      if ((this.edits[middle] as Edit).start <= position) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }
}
