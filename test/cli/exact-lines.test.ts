import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { exactLines } from '../../src/cli/exact-lines.js';

it('changes only a number that would be rounded, wherever its input is cut', async () => {
  const lines = (number: string) => `{"é 9007199254740993": [0.30000000000000004, ${number}]}\r\n\nno "JSON\n["😀"]\n`;
  const bytes = Buffer.from(lines('1.0000000000000000001'));
  for (let at = 0; at < bytes.length; at++) {
    const pieces = Readable.from([bytes.subarray(0, at), bytes.subarray(at)]);
    expect(await text(pieces.pipe(exactLines(100)))).toBe(lines('1e999'));
  }
});

it('holds back no more of a line than its limit', () => {
  const lines = exactLines(4);
  lines.write('1234');
  expect(lines.read()).toBeNull();
  lines.write('5');
  expect(String(lines.read())).toBe('12345');
});
