import { mergeAppend, mergeFields, mergeFirstDefined, mergeLastDefined } from 'turnstream/operators';
import { expect, test } from 'vitest';

const fold = (merge: any, ...answers: unknown[]) => answers.reduce((soFar, answer) => merge(soFar, answer), undefined);

test('first and last go field by field, and nothing is not a value', () => {
  const answers = [
    { a: '', b: null },
    { a: 'x', b: 0 },
    { a: undefined, b: 1 },
  ];
  expect(fold(mergeFirstDefined, ...answers)).toEqual({ a: '', b: 0 });
  expect(fold(mergeLastDefined, ...answers)).toEqual({ a: 'x', b: 1 });
});

test('append joins texts with a blank line, and an empty one wipes nothing', () => {
  expect(fold(mergeAppend, { text: 'a', list: [1] }, { text: '' }, { text: 'c', list: [2] })).toEqual({
    text: 'a\n\nc',
    list: [1, 2],
  });
});

test('each field can have its own rule', () => {
  const merge = mergeFields<any>({ system: 'first', context: 'append', budget: (a = Infinity, b) => Math.min(a, b) });
  const merged = fold(
    merge,
    { system: 'A', context: 'A', budget: 5, other: 1 },
    { system: 'B', context: 'B', budget: 9, other: 2 },
  );
  expect(merged).toEqual({ system: 'A', context: 'A\n\nB', budget: 5, other: 2 });
  expect(() => mergeFields<any>({ system: 'frist' as any })).toThrow(/rule for system/);
});

test('no answer is mutated', () => {
  const answers = [Object.freeze({ list: Object.freeze([1]) }), Object.freeze({ list: Object.freeze([2]) })];
  expect(fold(mergeAppend, ...answers)).toEqual({ list: [1, 2] });
});
