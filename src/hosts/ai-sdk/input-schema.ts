// The SDK checks a call's input before it asks the tool anything, so its schema is the one place to read it first.
import { config, toJSONSchema, util } from 'zod/v4/core';
import { attempt } from '../../errors/errors.js';
import { fieldsOf } from '../../messages/json.js';
import { DEFAULT_LIMITS } from '../../messages/limits.js';
import type { Params } from '../../messages/messages.js';
import { readAs } from '../../messages/one-reading.js';
import { isSchema, isZodSchema, type JsonSchema, type Schema } from '../../messages/schema.js';
import { whenReady, type Shape } from '../../messages/sdk-tool.js';
import { paramsOf } from '../conversation.js';

type InputSchema = Shape['inputSchema'];
type Standard = Schema['~standard'];
type Zod3 = Schema & { readonly safeParseAsync?: (input: unknown) => Promise<object> };

/** All else is inherited, such as zod's `shape`, the SDK's marks and its lazy getters. */
const overlaid = <Base extends object>(base: Base, key: string, value: unknown): Base =>
  Object.create(base, { [key]: { value, enumerable: true } }) as Base;

/**
 * zod's own `~standard` would run an asynchronous check twice, and that of zod/mini gives no JSON Schema. Nor will
 * `safeParseAsync` do, since Mastra takes no promise.
 */
function standardIn(schema: Schema): Standard {
  if (!isZodSchema(schema)) return schema['~standard'];
  const ctx = { async: true };
  return {
    vendor: 'zod',
    validate: (value) =>
      whenReady(schema._zod.run({ value, issues: [] }, ctx), ({ value, issues }) =>
        issues.length > 0 ? { issues: issues.map((issue) => util.finalizeIssue(issue, ctx, config())) } : { value },
      ),
    jsonSchema: (schema as Schema)['~standard'].jsonSchema ?? {
      input: ({ target }) => toJSONSchema(schema, { target, io: 'input' }),
    },
  };
}

/** By the value that a schema gave: the input that it was given. A transform may hide a long number, or make one. */
const inputs = new WeakMap<object, Params>();

/** What the SDK parsed from the model's text, if this input was made of it here. */
export const beforeSchema = (input: unknown): Params | undefined => inputs.get(input as object);

/** Refuses nothing, since an app's stored messages pass the same schema. */
function noting<Result>(input: unknown, result: Result | PromiseLike<Result>): Result | PromiseLike<Result> {
  return whenReady(result, (ready) => {
    // zod 3 calls it `data`.
    const { data, value = data } = fieldsOf(ready);
    if (typeof value === 'object' && value !== null) inputs.set(value, paramsOf(input));
    return ready;
  });
}

/**
 * The same schema to a model. It takes the one reading of an input, and remembers that input for `beforeSchema`.
 * An input that `hides` a value is parsed later, once that is back.
 */
export function withOneReading(given: InputSchema, hides: (input: unknown) => boolean): InputSchema {
  const read = (schema: JsonSchema, input: unknown): unknown => readAs(schema, input, DEFAULT_LIMITS.nesting);

  if (isSchema(given)) {
    const standard = standardIn(given);
    const { jsonSchema } = standard;
    // Only the SDK can tell what a schema of zod 3 says.
    if (!jsonSchema)
      return overlaid(given, 'safeParseAsync', (input: unknown) =>
        noting(input, (given as Zod3).safeParseAsync?.(input)),
      );
    const validate: Standard['validate'] = (input) => {
      // Mastra takes what has no JSON Schema, such as a date.
      const value = read(attempt(() => jsonSchema.input({ target: 'draft-07' })) ?? {}, input);
      return noting(input, hides(value) ? { value } : standard.validate(value));
    };
    // Under zod's name the SDK would pass `validate` by.
    return overlaid(given, '~standard', { version: 1, vendor: 'turnstream', jsonSchema, validate });
  }
  if (typeof given === 'function') return () => withOneReading(given(), hides) as ReturnType<typeof given>;
  return overlaid(given, 'validate', (input: unknown) =>
    whenReady(given.jsonSchema, (schema) => {
      const value = read(schema, input);
      return noting(input, (hides(value) ? undefined : given.validate?.(value)) ?? { success: true, value });
    }),
  );
}
