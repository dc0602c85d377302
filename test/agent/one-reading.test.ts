import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { compileSchema } from '../../src/mcp/json-schema.js';
import { readAs } from '../../src/messages/one-reading.js';
import { canonicalJson } from '../../src/messages/json-text.js';
import { roundedAmong, roundedIn } from '../../src/messages/rounded.js';
import { jsonSchemaOf } from '../../src/messages/schema.js';

const SEEDED = { seed: 30, numRuns: 300 };
const read = (schema, value) => readAs(schema._zod ? jsonSchemaOf(schema) : schema, value, 32);

const tagged = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('name'), is: z.string() }),
  z.object({ kind: z.literal('age'), is: z.int() }),
]);
const tree = z.object({
  n: z.number(),
  get kids() {
    return z.array(tree).optional();
  },
});

it.each<[any, unknown, unknown]>([
  [z.array(z.string()), '["a.txt", "5"]', ['a.txt', '5']],
  [z.array(z.int()), '["1", 2]', [1, 2]],
  [z.array(z.boolean()), ['true', 'False'], [true, false]],
  [z.number().nullable(), 'null', null],
  [z.union([z.literal('all'), z.int()]), '5', 5],
  [z.tuple([z.string(), z.int()], z.boolean()), ['1', '2', 'true'], ['1', 2, true]],
  [{ items: [{}, { type: 'integer' }], additionalItems: { type: 'boolean' } }, ['1', '2', 'true'], ['1', 2, true]],
  [z.record(z.string(), z.number()), '{"__proto__": "1.50"}', JSON.parse('{"__proto__": 1.5}')],
  [tagged, { kind: 'age', is: '5' }, { kind: 'age', is: 5 }],
  [z.union([z.object({ a: z.int() }), z.object({ b: z.int() })]), { a: '1' }, { a: 1 }],
  [z.object({ a: z.int() }).and(z.object({ b: z.int() })), { a: '1', b: '2' }, { a: 1, b: 2 }],
  [tree, { n: '1', kids: '[{"n": "2"}]' }, { n: 1, kids: [{ n: 2 }] }],
  [z.strictObject({ a: z.int() }), { a: '1', b: '2' }, { a: 1, b: '2' }],
])('takes the one reading, case %#', (schema, given, meant) => expect(read(schema, given)).toEqual(meant));

it.each<[any, unknown]>([
  ...['5', '["a"]', '"a"', 'null', 5].map((given): [any, unknown] => [z.string().nullable(), given]),
  ...['', '007', '0x10', '1,000', '5 kg', 'true', 'NaN', '1e999', '9007199254740993', null].map(
    (given): [any, unknown] => [z.number(), given],
  ),
  ...['a.txt', 'a, b', "['a']", '[9007199254740993]'].map((given): [any, unknown] => [z.array(z.any()), given]),
  [z.int(), '1.5'],
  [z.boolean(), '1'],
  [z.any(), '5'],
  [z.union([z.email(), z.number()]), '5'],
  [z.literal(['1', 1]), '1'],
  [z.enum(['a']), '"a"'],
  [z.object({ a: z.int().optional() }), { a: null }],
  [tagged, { kind: 'name', is: '5' }],
  [z.union([z.object({ a: z.int(), b: z.string() }), z.object({ a: z.string(), b: z.int() })]), { a: '1', b: '2' }],
  [{ patternProperties: { '^s': { type: 'string' } }, additionalProperties: { type: 'number' } }, { s: '1' }],
  [{ $ref: 'https://example.invalid/number' }, '5'],
  [{ anyOf: [{ $ref: '#' }, { type: 'number' }] }, '5'],
  [z.array(z.any()), '['.repeat(33) + ']'.repeat(33)],
])('guesses nothing, case %#', (schema, given) => expect(read(schema, given)).toBe(given));

it('unions that multiply without end are left alone', () => {
  const schema = { allOf: Array.from({ length: 200 }, () => ({ anyOf: [{ type: 'string' }, { type: 'number' }] })) };
  expect(read(schema, '5')).toBe('5');
});

describe('with random schemas', () => {
  const json = fc.oneof(fc.integer(), fc.boolean(), fc.constant(null), fc.array(fc.nat()), fc.constant({ a: 1 }));
  /** Most look like something else. */
  const strings = fc.oneof(fc.string(), json.map(JSON.stringify as (value) => string), fc.constant('True'));
  const typed = (type: string, values) => fc.constant({ schema: { type }, values });
  const leaves = fc.oneof(
    typed('string', strings),
    typed('integer', fc.integer()),
    typed(
      'number',
      fc.integer().map((n) => n / 100),
    ),
    typed('boolean', fc.boolean()),
    typed('null', fc.constant(null)),
  );

  /** A schema with a value that fits it. Without unions, each place has one type. */
  function cases(unions: boolean) {
    const { node } = fc.letrec<any>((tie) => {
      const lists = tie('node').map(({ schema, values }) => ({
        schema: { type: 'array', items: schema },
        values: fc.array(values, { maxLength: 3 }),
      }));
      const objects = fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('node')).map((fields) => {
        const each = (key) => Object.fromEntries(Object.entries<any>(fields).map(([name, one]) => [name, one[key]]));
        return {
          schema: { type: 'object', properties: each('schema'), required: Object.keys(fields) },
          values: fc.record(each('values'), { noNullPrototype: true }),
        };
      });
      const choices = fc.array(tie('node'), { minLength: 2, maxLength: 3 }).map((members: any[]) => ({
        schema: { anyOf: members.map(({ schema }) => schema) },
        values: fc.oneof(...members.map(({ values }) => values)),
      }));
      return { node: fc.oneof({ maxDepth: 4 }, leaves, lists, objects, ...(unions ? [choices, choices] : [])) };
    });
    return node.chain(({ schema, values }) => fc.tuple(fc.constant(schema), values, fc.infiniteStream(fc.boolean())));
  }

  /** As such a model writes it: any part but a string may be its JSON, and so may the parts of that. */
  function mangled(value, coins) {
    if (typeof value === 'string') return value;
    const parts = Object.entries(Object(value)).map(([key, item]) => [key, mangled(item, coins)]);
    const whole = Array.isArray(value)
      ? parts.map(([, item]) => item)
      : value && typeof value === 'object'
        ? Object.fromEntries(parts)
        : value;
    return coins.next().value ? JSON.stringify(whole) : whole;
  }

  function isValid(schema, value) {
    try {
      return (compileSchema(schema)(value), true);
    } catch {
      return false;
    }
  }

  it('what was written as strings comes back as it was meant', () =>
    fc.assert(
      fc.property(cases(false), ([schema, value, coins]) => {
        expect(read(schema, mangled(value, coins))).toEqual(value);
      }),
      SEEDED,
    ));

  it('whatever Ajv finds valid is left as it is, and a second reading changes nothing', () =>
    fc.assert(
      fc.property(cases(true), ([schema, value, coins]) => {
        expect(read(schema, value)).toBe(value);
        const written = mangled(value, coins);
        const taken = read(schema, written);
        if (taken !== written) expect(isValid(schema, written)).toBe(false);
        if (isValid(schema, taken)) expect(read(schema, taken)).toBe(taken);
      }),
      SEEDED,
    ));
});

describe('a rounded number', () => {
  const EXACT = '0 -0 0.1 1.10 0.30000000000000004 9007199254740991 1e21 6.02214076E+23 0e999';
  const ROUNDED = `9007199254740993 -9007199254740992 1234567890123456789 12345678901234567000 1000000000000000001
    0.1234567890123456789 1.0000000000000000001 1e309 1e-400 100000000000000000000 1e+21`;

  it.each(EXACT.split(' '))('is not %s', (number) => expect(roundedIn(`[${number}]`)).toBeUndefined());
  it.each(ROUNDED.split(/\s+/))('is %s', (number) => {
    expect(roundedIn(`{"a": "\\"", "id" : [1, ${number}]}`)).toMatch('a number after "id" cannot be read exactly');
    expect(roundedIn(JSON.stringify({ [number]: `"${number}` }))).toBeUndefined();
  });

  it('is any whole number that would be passed on with other digits', () =>
    fc.assert(
      fc.property(fc.bigInt({ min: -(10n ** 17n), max: 10n ** 17n }), (whole) => {
        const written = String(whole);
        if (Number.isSafeInteger(Number(written))) expect(roundedIn(written)).toBeUndefined();
        else if (String(Number(written)) !== written) expect(roundedIn(written)).toBeDefined();
      }),
      SEEDED,
    ));

  it('is any number beyond the safe integers, once it has been parsed', () =>
    fc.assert(
      fc.property(fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n }), fc.nat(400), (whole, power) => {
        const number = JSON.parse(`${whole}e${power - 25}`);
        const isSafe = Math.abs(number) <= Number.MAX_SAFE_INTEGER;
        if (!isSafe) expect(roundedAmong({ a: [number], b: 1n })).toBeDefined();
        if (Number.isFinite(number)) expect(roundedIn(JSON.stringify(number)) === undefined).toBe(isSafe);
      }),
      SEEDED,
    ));

  it('is, once it has been parsed, any decimal that 15 digits do not spell', () =>
    fc.assert(
      fc.property(
        fc.bigInt({ min: 1n, max: 10n ** 25n }),
        fc.integer({ min: 1, max: 25 }),
        fc.nat(30),
        (whole, digits, power) => {
          const number = JSON.parse(`-0.${String(whole).slice(0, digits)}e${14 - power}`);
          expect(roundedAmong([number]) === undefined).toBe(Number(number.toPrecision(15)) === number);
        },
      ),
      SEEDED,
    ));

  it('stays as it was written, among strings that are written afresh', () =>
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom('\\', '"', ':', '1', '\n', 'a') }), (text) => {
        const json = `{${JSON.stringify(text)} : [9007199254740993, ${JSON.stringify(text)}]}`;
        expect(canonicalJson(json.replaceAll('a', '\\u0061'))).toBe(json);
      }),
      SEEDED,
    ));

  it('is found after millions of escapes, and among millions of digits', () => {
    const json = `["${'\\n'.repeat(5e6)}",0.1${'0'.repeat(5e6)}1]`;
    expect(roundedIn(json)).toBeDefined();
    expect(canonicalJson(json) === json).toBe(true);
  });
});
