import { Ajv, type ErrorObject, type Options, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { messageOf } from '../errors/errors.js';
import { copy } from '../hooks/copy.js';
import type { JsonSchema } from '../messages/schema.js';

const MOST_PROBLEMS = 5;

/** Schemas written for other languages hold escapes, such as `\_`, that JavaScript's Unicode mode refuses. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
regExp.code = 'regExp';

/** Other people's schemas carry keywords and formats of their own, which are annotations and not mistakes. */
const OPTIONS: Options = {
  strict: false,
  validateFormats: false,
  validateSchema: false,
  meta: false,
  allErrors: true,
  logger: false,
  code: { regExp },
};

function dialectsOf({ $schema }: JsonSchema): (typeof Ajv)[] {
  // An unmarked schema with a list for `items` is from before 2020.
  if (typeof $schema !== 'string') return [Ajv2020, Ajv];
  if ($schema.includes('draft-0')) return [Ajv];
  return [$schema.includes('2019-09') ? Ajv2019 : Ajv2020];
}

function compile(schema: JsonSchema, useDefaults: boolean): ValidateFunction {
  let cause: unknown;
  for (const Dialect of dialectsOf(schema)) {
    try {
      // An instance each, so that two schemas may have one `$id`. With `$async`, every value would look valid.
      return new Dialect({ ...OPTIONS, useDefaults }).compile({ ...schema, $async: false });
    } catch (error) {
      cause ??= error;
    }
  }
  throw new TypeError(`The JSON Schema is not valid: ${messageOf(cause)}`, { cause });
}

function describe({ instancePath, keyword, params, message = 'is not valid' }: ErrorObject): string {
  const { missingProperty, additionalProperty, unevaluatedProperty, allowedValues } = params as Record<string, unknown>;
  const steps = instancePath.split('/').map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  const at = (...more: unknown[]): string => [...steps.slice(1), ...more].join('.') || 'the value';
  const unknownKey = additionalProperty ?? unevaluatedProperty;
  if (keyword === 'required') return `${at(missingProperty)} is required`;
  if (unknownKey !== undefined) return `${at(unknownKey)} is not a known key`;
  return keyword === 'enum' ? `${at()} must be one of ${JSON.stringify(allowedValues)}` : `${at()} ${message}`;
}

/**
 * Gives a check that returns a valid value, or throws with the path of each problem. The dialect is the one that
 * `$schema` names. `useDefaults` fills in a copy. Ajv is slow to load, so import this file only when it is needed.
 */
export function compileSchema(
  schema: JsonSchema,
  { useDefaults = false }: { readonly useDefaults?: boolean } = {},
): <Value>(value: Value) => Value {
  const validate = compile(schema, useDefaults);
  return (given) => {
    const value = useDefaults ? copy(given) : given;
    if (validate(value)) return value;
    const problems = new Set(validate.errors?.slice(0, MOST_PROBLEMS).map(describe));
    throw new TypeError([...problems].join('; '));
  };
}
