// A file is read in pieces, since it may be longer than a buffer can be, and most of it may not be needed.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { codeOf } from '../files.js';

export const NEWLINE = 0x0a;

const FIRST_PIECE_BYTES = 4 * 1024;
const LARGEST_PIECE_BYTES = 256 * 1024;

export interface Line {
  /** Where in the file it starts. */
  readonly at: number;
  /** With its newline, which only a file's last line can lack. */
  readonly bytes: Buffer;
}

const joined = (parts: readonly Buffer[]): Buffer => (parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts));

/** The lines of a file, up to the size that it had when it was opened. */
export class Lines {
  private readonly size: number;

  private constructor(private readonly fd: number) {
    this.size = fstatSync(fd).size;
  }

  /** Gives what `use` does, or nothing if there is no such file. */
  static of<Value>(file: string, use: (lines: Lines) => Value): Value | undefined {
    let fd: number;
    try {
      fd = openSync(file, 'r');
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    }
    try {
      return use(new Lines(fd));
    } finally {
      closeSync(fd);
    }
  }

  *forwards(): Generator<Line> {
    let parts: Buffer[] = [];
    let at = 0;
    for (let from = 0, length = FIRST_PIECE_BYTES; ; length = Math.min(2 * length, LARGEST_PIECE_BYTES)) {
      const piece = this.read(from, Math.min(from + length, this.size));
      if (piece.length === 0) break;
      let start = 0;
      for (let end: number; (end = piece.indexOf(NEWLINE, start) + 1) > 0; start = end) {
        yield { at, bytes: joined([...parts, piece.subarray(start, end)]) };
        [parts, at] = [[], from + end];
      }
      if (start < piece.length) parts.push(piece.subarray(start));
      from += piece.length;
    }
    if (parts.length > 0) yield { at, bytes: joined(parts) };
  }

  /** From the last line back to the one that starts at `first`. */
  *backwards(first: number): Generator<Line> {
    let parts: Buffer[] = [];
    for (
      let to = this.size, length = FIRST_PIECE_BYTES;
      to > first;
      length = Math.min(2 * length, LARGEST_PIECE_BYTES)
    ) {
      const from = Math.max(first, to - length);
      const piece = this.read(from, to);
      let end = piece.length;
      // The file's last byte belongs to its last line, whether or not it is a newline.
      for (let before = to === this.size ? end - 1 : end; before > 0; before = end - 1) {
        const start = piece.lastIndexOf(NEWLINE, before - 1) + 1;
        if (start === 0) break;
        yield { at: from + start, bytes: joined([piece.subarray(start, end), ...parts]) };
        [parts, end] = [[], start];
      }
      parts.unshift(piece.subarray(0, end));
      to = from;
    }
    if (parts.length > 0) yield { at: first, bytes: joined(parts) };
  }

  private read(from: number, to: number): Buffer {
    const piece = Buffer.allocUnsafe(to - from);
    return piece.length === 0 ? piece : piece.subarray(0, readSync(this.fd, piece, 0, piece.length, from));
  }
}
