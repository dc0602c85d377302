import { readdirSync, readFileSync } from 'node:fs';
import { parseRegExpLiteral, visitRegExpAST } from '@eslint-community/regexpp';
import brandsOf from 'credit-card-type';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { redact } from '../../src/plugins.js';
import { compile } from '../../src/plugins/redact/compile.js';
import { grouped } from '../../src/plugins/redact/group.js';
import { shipped, SHIPPED_KINDS } from '../../src/plugins/redact/patterns.js';
import { HARMLESS, LEAKS } from './redact-samples.js';
import { cutAt, marker, redactor, unmarked } from './redactor.js';
import { rig } from './rig.js';

const all = marker(SHIPPED_KINDS);
const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

function expectMarked({ whole, streamed }, expected) {
  const text = unmarked(expected);
  expect(whole(text)).toBe(expected);
  for (const size of [1, 5]) expect(streamed(cutAt(text, [size]))).toBe(expected);
}

describe('with every shipped kind on', () => {
  test.each(Object.values(LEAKS).flat())('the value alone is found in sample %#', (text) => expectMarked(all, text));

  test.each(HARMLESS)('harmless sample %# comes through whole', (text) => expectMarked(all, text));

  test('any mix of the samples, however it is cut, gives the same values and kinds, and loses nothing', () => {
    const samples = [...Object.values(LEAKS).flat(), ...HARMLESS].map(unmarked).filter(({ length }) => length < 400);
    const part = fc.oneof(
      fc.constantFrom(...samples),
      fc.constantFrom(' ', '\n', '"', '\\', '\\n', '%20', '\x1b[0m', 'é'),
    );
    fc.assert(
      fc.property(fc.array(part, { maxLength: 16, size: 'max' }), sizes, (parts, sizes) => {
        const text = parts.join('');
        expect(all.streamed(cutAt(text, sizes))).toBe(all.whole(text));
        expect(unmarked(all.whole(text))).toBe(text);
      }),
      { seed: 26, numRuns: 400 },
    );
  });
});

test('phones, ibans, ssns and ips are off by default', () => {
  const text = unmarked([LEAKS.phones, LEAKS.ibans, LEAKS.ssns, LEAKS.ips].flat().join('\n'));
  expect(redactor().whole(text)).toBe(text);
});

test.each(['DE75 5121 0800 1245 1261 99', 'GB00 WEST 4242 4242 4242 4242'])('a part of %s is no card', (text) => {
  expect(redactor().whole(text)).toBe(text);
});

test('a card is found in each range that its brand has, at its usual length', () => {
  const { whole } = marker(['cards']);
  for (const { patterns, lengths } of brandsOf('')) {
    // Not JCB's 1800, since a time in microseconds starts that way.
    for (const start of patterns.flat().filter((one) => one !== 1800)) {
      const length = lengths.includes(16) ? 16 : lengths[0];
      const numbers = Array.from('0123456789', (last) => String(start).padEnd(length - 1, '0') + last);
      expect(
        numbers.filter((number) => whole(number) !== number),
        String(start),
      ).toHaveLength(1);
    }
  }
});

test('no shipped pattern has a loop that a long text could overflow', () => {
  const isFixed = (node) =>
    node.type === 'Group'
      ? node.alternatives.length === 1 && node.alternatives[0].elements.every(isFixed)
      : node.type.startsWith('Character');
  const loops = [];
  for (const { regExp } of SHIPPED_KINDS.flatMap(shipped)) {
    visitRegExpAST(parseRegExpLiteral(regExp), { onQuantifierEnter: (one) => one.max > 10_000 && loops.push(one) });
  }
  expect(loops.length).toBeGreaterThan(20);
  expect(loops.filter(({ min, element }) => min > 1 || !isFixed(element)).map(({ raw }) => raw)).toEqual([]);
});

test('the default patterns make one group, so that a piece of prose is searched once', () => {
  expect(grouped(compile(['secrets', 'emails', 'cards'].flatMap(shipped), 256))).toHaveLength(1);
});

test('a low maxMatchLength takes nothing from the shipped patterns', () => {
  const { whole } = marker(['secrets'], 4);
  expect(LEAKS.secrets.map(unmarked).map(whole)).toEqual(LEAKS.secrets);
});

test('our own source and manual hold no secret, and no card but the samples', () => {
  const { whole } = marker(['secrets', 'cards']);
  const root = new URL('../../', import.meta.url);
  const files = ['src', 'operators', 'docs']
    .flatMap((dir) => readdirSync(new URL(dir, root), { recursive: true }).map((name) => `${dir}/${name}`))
    .filter((name) => /\.(?:tsx?|md)$/.test(name));
  const found = ['README.md', ...files].flatMap((name) =>
    Array.from(whole(readFileSync(new URL(name, root), 'utf8')).matchAll(/‹\w+:.*/g), ([line]) => `${name}: ${line}`),
  );
  expect(files.length).toBeGreaterThan(300);
  expect(found.filter((line) => !/‹cards:(?:4242 ?){4}›|‹cards:4111 1111 1111 1111›/.test(line))).toEqual([]);
});

describe('what is replaced', () => {
  test.each([
    ['is as it was written', ['emails'], '?to=‹emails:ada%40example.com›&x'],
    ['takes in the end of an escape', [/key\\/], '"‹custom:key\\"› b"'],
    ['takes in an escape that the text cuts short', [/key\\/], '"‹custom:key\\u00›'],
    ['is one value where matches overlap', [/abc/, /bcd/, /de/], 'x‹custom:abcde›x'],
    ['has the stricter kind where they do', ['emails', /test \d+/], '‹custom:kim@example.test 42›'],
    ['is two values where they only touch', [/ab/], '‹custom:ab›‹custom:ab›'],
  ])('%s', (_name, patterns, expected) => expectMarked(marker(patterns), expected));
});

describe('a candidate that outgrows maxMatchLength', () => {
  const long = 'word '.repeat(60);
  const TAG = /<secret>[^]*?<\/secret>/;

  test.each([
    ['is masked up to its closing text', TAG, `a ‹custom:<secret>${long}</secret>› b ${long}`],
    ['however far off that is', TAG, `‹custom:<secret>${long.repeat(30)}</secret>› b ‹custom:<secret>c</secret>›`],
    ['or to the end, if it never closes', TAG, `a ‹custom:<secret>${long}›`],
    ['with its opening in a lookbehind', /(?<=<a>)[^]*?(?=<\/a>)/, `<a>‹custom:${long}›</a> b`],
    ['with a choice of openings', /(?:BEGIN|START)[^]*?END/i, `a ‹custom:start ${long}end› b`],
    ['with a backreference', /<(secret)>[^]*?<\/\1>/, `a ‹custom:<secret>${long}</secret>› b`],
    ['but not one that fits and never closes', TAG, `${long}<secret> b`],
    ['nor a part of an opening', TAG, `<sec ${long}`],
    ['nor one that is still before its literal text', /\w+@corp|<a>.*;/, `${'a1'.repeat(400)} b`],
    ['nor what follows a greedy match', /BEGIN[^]*END/, `‹custom:BEGIN a END› ${long}`],
  ])('%s', (_name, pattern, expected) => expectMarked(marker([pattern]), expected));
});

test('a secret that only its key gives away is not stored in a call’s arguments', async () => {
  const call = { name: 'bash', arguments: { command: 'login', password: 'Plum7tree9', pageToken: 'Qm7xK2p9Lw' } };
  const { send, agent } = rig([redact()], [{ toolCalls: [call] }, 'Done']);
  await send();
  expect((await agent.history('s'))[1].content).toMatchObject([
    { arguments: { ...call.arguments, password: expect.stringMatching(/^\[redacted secret \w+\]$/) } },
  ]);
});
