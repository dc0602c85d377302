import { expect, it } from 'vitest';
import { compileSchema } from '../../src/mcp/json-schema.js';

const pair = [{ type: 'string' }];

it.each([
  [{ required: ['a'] }, { a: 1 }, {}, 'a is required'],
  [{ properties: { a: { items: { enum: [1] } } } }, { a: [1] }, { a: [1, 2] }, 'a.1 must be one of [1]'],
  [{ additionalProperties: false }, {}, { b: 1 }, 'b is not a known key'],
  [{ $schema: 'http://json-schema.org/draft-07/schema#', items: pair }, ['a'], [1], '0 must be string'],
  [
    { $schema: 'https://json-schema.org/draft/2019-09/schema', dependentRequired: { a: ['b'] } },
    {},
    { a: 1 },
    'property b',
  ],
  [{ $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: pair }, ['a'], [1], '0 must be string'],
  [{ items: pair }, ['a'], [1], '0 must be string'],
  [{ $id: 'x', type: 'object', properties: { a: { $ref: '#' } } }, { a: {} }, { a: { a: 1 } }, 'a.a must be object'],
  [{ $id: 'x', $async: true, type: 'string', format: 'own', 'x-ui': 1 }, 'a', 1, 'the value must be string'],
  [{ pattern: '^\\_$' }, '_', 'a', 'must match'],
])('checks against %j', (schema, good, bad, problem) => {
  const check = compileSchema(schema);
  expect(check(good)).toBe(good);
  expect(() => check(bad)).toThrow(problem);
});

it('fills in defaults only when asked, and on a copy', () => {
  const schema = { properties: { a: { default: 1 } } };
  expect(compileSchema(schema)({})).toEqual({});
  expect(compileSchema(schema, { useDefaults: true })(Object.freeze({}))).toEqual({ a: 1 });
});

it('refuses a broken schema', () => {
  expect(() => compileSchema({ type: 'text' })).toThrow('The JSON Schema is not valid');
});
