import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formFields, readJson } from '../../src/http/body.js';

const typed = (type: string) => new Headers({ 'content-type': type });
const post = (body: Uint8Array, type: string) =>
  new Request('http://localhost/', { method: 'POST', body: new Uint8Array(body), headers: typed(type) });
const JSON_TEXT = '{"name":"Renée"}';
const FORM = 'application/x-www-form-urlencoded';

describe('a body of JSON', () => {
  it.each([
    ['application/json', Buffer.from(JSON_TEXT)],
    ['application/json; charset=iso-8859-1', Buffer.from(JSON_TEXT, 'latin1')],
    ['application/json;Charset="Windows-1252"; v=1', Buffer.from(JSON_TEXT, 'latin1')],
    ['text/plain', Buffer.from(`\ufeff${JSON_TEXT}`, 'utf16le')],
  ])('is read as its BOM or its type says: %s', async (type, body) => {
    expect(await readJson(post(body, type))).toEqual({ name: 'Renée' });
  });

  it.each([
    ['application/json', 'the body is not valid UTF-8 text'],
    ['application/json; charset=klingon', 'the body has the charset "klingon"'],
  ])('is refused if it does not fit %s', async (type, message) => {
    await expect(readJson(post(Buffer.from(JSON_TEXT, 'latin1'), type))).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining(message),
    });
  });
});

describe('a form', () => {
  it.each([
    ['iso-8859-1', 'pr%E9nom=Ren%E9e+%80', 'prénom', 'Renée €'],
    ['iso-8859-1', 'name=Renée', 'name', 'Renée'],
    // The second byte of this character is a letter, and so is not escaped.
    ['shift_jis', 'name=%83A', 'name', 'ア'],
    ['utf-8', 'sum=1%2B1=2&&', 'sum', '1+1=2'],
    ['utf-8', 'off=50%', 'off', '50%'],
  ])('in %s: %s', (charset, body, name, value) => {
    expect(formFields(Buffer.from(body, 'latin1'), typed(`${FORM}; charset=${charset}`))).toEqual([[name, value]]);
  });

  it('is refused if its escapes are not UTF-8, and it names no charset', () => {
    expect(() => formFields(Buffer.from('name=Ren%E9e'), typed(FORM))).toThrow('the body is not valid UTF-8 text');
  });

  it('gives back what URLSearchParams wrote', () => {
    const text = fc.string({ unit: 'grapheme' });
    fc.assert(
      fc.property(fc.array(fc.tuple(text, text)), (fields) => {
        expect(formFields(Buffer.from(String(new URLSearchParams(fields))), typed(FORM))).toEqual(fields);
      }),
      { seed: 1 },
    );
  });
});
