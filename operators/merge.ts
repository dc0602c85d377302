/** Folds one handler's answer into the result so far, which is undefined for the first answer. */
export type Merge<Result, Event = unknown> = (
  soFar: Result | undefined,
  answer: Result,
  from: { readonly event: Event; readonly pluginId: string },
) => Result;

type Rule = (earlier: unknown, later: unknown) => unknown;
type Fields = Record<string, unknown>;

/** Joins texts with a blank line. An empty one adds nothing and wipes nothing. */
export const joinText = (...parts: readonly (string | undefined)[]): string => parts.filter(Boolean).join('\n\n');

const RULES = {
  first: (earlier, later) => earlier ?? later,
  last: (_earlier, later) => later,
  append: (earlier, later) => {
    if (typeof earlier === 'string' && typeof later === 'string') return joinText(earlier, later);
    if (Array.isArray(earlier) && Array.isArray(later)) return (earlier as unknown[]).concat(later);
    return earlier ?? later;
  },
} satisfies Record<string, Rule>;

/** A list, a `Date`, a `Map` and the like are one value each: their keys do not hold what they are. */
export const hasFields = (value: unknown): value is Fields =>
  typeof value === 'object' &&
  value !== null &&
  (value.constructor === Object || Object.prototype.toString.call(value) === '[object Object]');

/** A merge function with a rule for some fields, and another for the rest and for an answer that has no fields. */
const mergeBy =
  (usual: Rule, special?: ReadonlyMap<string, Rule>) =>
  <Result>(soFar: Result | undefined, answer: Result): Result => {
    if (answer === undefined || answer === null) return soFar as Result;
    if (!hasFields(answer)) return usual(soFar, answer) as Result;
    const merged: Fields = {};
    const earlier = hasFields(soFar) ? soFar : undefined;
    for (const field in earlier) merged[field] = earlier[field];
    for (const field in answer) {
      const later = answer[field];
      if (later !== undefined && later !== null)
        merged[field] = (special?.get(field) ?? usual)(earlier?.[field], later);
    }
    return merged as Result;
  };

/** Each field keeps the first value it was given, so the highest priority wins. */
export const mergeFirstDefined = mergeBy(RULES.first);

/** Each field keeps the last value it was given. */
export const mergeLastDefined = mergeBy(RULES.last);

/** Texts are joined with a blank line and lists are concatenated; any other field keeps its first value. */
export const mergeAppend = mergeBy(RULES.append);

export type FieldRules<Result> = {
  readonly [Field in keyof Result]?:
    keyof typeof RULES | ((earlier: Result[Field] | undefined, later: NonNullable<Result[Field]>) => Result[Field]);
};

/**
 * Gives each field its own rule. A field with no rule keeps its last value.
 *
 * @example
 * mergeFields<Prompt>({ system: 'first', context: 'append', budget: (a = Infinity, b) => Math.min(a, b) });
 */
export function mergeFields<Result>(rules: FieldRules<Result>): (soFar: Result | undefined, answer: Result) => Result {
  const table = new Map<string, Rule>();
  for (const [field, rule] of Object.entries(rules as Record<string, Rule | string>)) {
    if (typeof rule === 'string' && !Object.hasOwn(RULES, rule)) {
      throw new TypeError(`The merge rule for ${field} must be 'first', 'last', 'append' or a function, not '${rule}'`);
    }
    table.set(field, typeof rule === 'string' ? RULES[rule as keyof typeof RULES] : rule);
  }
  return mergeBy(RULES.last, table);
}
