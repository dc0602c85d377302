import { expect, test } from 'vitest';
import { isSecretEntry } from '../../src/plugins/redact/shipped/assignments.js';
import { redactor } from '../plugins/redactor.js';

const { whole } = redactor();

test.each([
  ['a quoted password of 3,000,000 escapes', '{"password":"', 'a\\"'.repeat(3e6), '","port":1}'],
  ['minified code under a secret’s name', 'token=', 'Qm7.x'.repeat(2e6), ' next'],
  ['base64 after Bearer', 'Bearer ', 'Qm7x/K2p'.repeat(1.5e6), ' next'],
])('%s is masked, and what follows is not', { timeout: 120_000 }, (_name, before, value, after) => {
  expect(whole(before + value + after).slice(0, 100)).toBe(`${before}[redacted]${after}`);
});

test('a long value in a call’s arguments is judged too', () => {
  const values = ['Qm7x/K2p', 'a', 'a.b7', 'AB_'].map((unit) => unit.repeat(2e7 / unit.length));
  expect(values.map((value) => isSecretEntry('token', value))).toEqual([true, false, true, false]);
});
