import { Transform } from 'node:stream';
import { withRoundedAsInfinity } from '../messages/rounded.js';

/** Leaves every byte as it is, also in half of a character. */
const BYTES = 'latin1';

/**
 * Lines of JSON on their way to the MCP library, whose parser would round a long number in silence. A line of over
 * `mostBytes` is passed on unread, for the library to refuse.
 */
export function exactLines(mostBytes: number): Transform {
  let unended = '';
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const pieces = chunk.toString(BYTES).split('\n');
      const rest = pieces.pop() as string;
      for (const piece of pieces) {
        this.push(`${withRoundedAsInfinity(unended + piece)}\n`, BYTES);
        unended = '';
      }
      unended += rest;
      if (unended.length > mostBytes) {
        this.push(unended, BYTES);
        unended = '';
      }
      done();
    },
  });
}
