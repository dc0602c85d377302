import { describe, expect, it } from 'vitest';
import { decodeText } from '../../src/http/decode-text.js';

const TEXT = 'café “5 €” 😀';
const name = 'menu.txt';

describe('decodeText', () => {
  it.each([
    ['UTF-8', Buffer.from(TEXT)],
    ['UTF-8 with a BOM', Buffer.from(`\ufeff${TEXT}`)],
    ['UTF-16LE with a BOM', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
    ['UTF-16BE with a BOM', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
  ])('reads %s', (_, bytes) => {
    expect(decodeText(bytes, { name })).toBe(TEXT);
  });

  it('lets a BOM outrank the charset', () => {
    expect(decodeText(Buffer.from(`\ufeff${TEXT}`), { name, charset: 'iso-8859-1' })).toBe(TEXT);
  });

  it.each(['windows-1252', 'ISO-8859-1'])('reads 0x80 to 0x9f of %s as the Encoding Standard says', (charset) => {
    expect(decodeText(Uint8Array.of(0x93, 0x80, 0xe9, 0x94), { name, charset })).toBe('“€é”');
  });

  it('reads a charset of several bytes to a character', () => {
    expect(decodeText(Uint8Array.of(0x93, 0xfa, 0x96, 0x7b), { name, charset: 'Shift_JIS' })).toBe('日本');
  });

  it('refuses bytes that do not fit, and names the source', () => {
    expect(() => decodeText(Buffer.from('café', 'latin1'), { name })).toThrow('menu.txt is not valid UTF-8 text');
    expect(() => decodeText(Uint8Array.of(0xff, 0xfe, 0x61), { name })).toThrow('menu.txt is not valid UTF-16LE text');
  });

  it.each(['klingon', 'iso-2022-kr', ''])('refuses the charset "%s"', (charset) => {
    expect(() => decodeText(Buffer.from('a'), { name, charset })).toThrow(`menu.txt has the charset "${charset}"`);
  });
});
