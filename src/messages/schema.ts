import { catchError, map, of, type Observable } from 'rxjs';
import * as z from 'zod';
// Not as `z.core`, which would bring zod's sixty languages into a user's bundle.
import { toDotPath } from 'zod/v4/core';
import { messageOf } from '../errors/errors.js';
import { within, type Bound } from '../async/wait.js';

export type JsonSchema = Readonly<Record<string, unknown>>;

export interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
}

export type SchemaResult<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly SchemaIssue[] };

/** A [Standard Schema](https://standardschema.dev) that can give JSON Schema, such as one of zod 4 or ArkType. */
export interface Schema<Value = unknown> {
  readonly '~standard': {
    readonly vendor: string;
    readonly types?: { readonly output: Value };
    readonly validate: (value: unknown) => SchemaResult<unknown> | PromiseLike<SchemaResult<unknown>>;
    readonly jsonSchema?: { readonly input: (options: { readonly target: string }) => Record<string, unknown> };
  };
}

/** An ArkType schema is a function. */
export const isSchema = (value: unknown): value is Schema =>
  typeof (Object(value) as Partial<Schema>)['~standard']?.validate === 'function';

export const isZodSchema = (value: object): value is z.ZodType => '_zod' in value;

/** Why a model could not be told of this schema, if it could not. */
export function problemWithSchema(schema: Schema): string | undefined {
  const { vendor, jsonSchema } = schema['~standard'];
  if (isZodSchema(schema)) return undefined;
  if (!jsonSchema) {
    const remedy = { zod: 'Use zod 4', valibot: 'Wrap it in toStandardJsonSchema from @valibot/to-json-schema' }[
      vendor
    ];
    return `it is a ${vendor === 'zod' ? 'zod 3' : vendor} schema, which cannot give JSON Schema${remedy ? `. ${remedy}` : ''}`;
  }
  try {
    jsonSchemaOf(schema);
    return undefined;
  } catch (error) {
    return `${vendor} cannot give JSON Schema for it: ${messageOf(error)}`;
  }
}

const converted = new WeakMap<Schema, JsonSchema>();

/** What the model has to write, which is the schema's input. */
export function jsonSchemaOf(schema: Schema): JsonSchema {
  let plain = converted.get(schema);
  if (!plain) {
    const whole: Record<string, unknown> = {
      ...(isZodSchema(schema)
        ? z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })
        : schema['~standard'].jsonSchema?.input({ target: 'draft-2020-12' })),
    };
    // Some providers refuse a schema that names its dialect.
    delete whole.$schema;
    converted.set(schema, (plain = whole));
  }
  return plain;
}

/** One line that names each wrong field. */
export function describeIssues({ issues }: { readonly issues: readonly SchemaIssue[] }): string {
  const describe = ({ path = [], message }: SchemaIssue): string =>
    path.length > 0 ? `${toDotPath([...path])}: ${message}` : message;
  return issues.map(describe).join('; ');
}

/** Cold: emits what the schema makes of `value`, or what is wrong with it. The schema may take its time. */
export function parseWith(
  schema: Schema,
  value: unknown,
  bound: Bound,
): Observable<{ value: unknown; problem?: string }> {
  return within(bound, () => schema['~standard'].validate(value)).pipe(
    map((result) => {
      const { issues } = result as SchemaResult<unknown>;
      return issues ? { value, problem: describeIssues({ issues }) } : (result as { value: unknown });
    }),
    catchError((error: unknown) => of({ value, problem: messageOf(error) })),
  );
}
