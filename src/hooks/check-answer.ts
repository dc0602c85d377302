import * as z from 'zod';
import { suggest } from '../errors/spelling.js';
import { hasFields } from '../../operators/merge.js';
import type { Logger } from '../../operators/types.js';
import { describeIssues } from '../messages/schema.js';
import { meansNo, slipFor } from './misspoken.js';
import type { Rules } from './point.js';

type Fields = Record<string, unknown>;

/** A schema's fields, if it drops any others. */
function shapeOf(schema: unknown): Record<string, unknown> | undefined {
  if (schema instanceof z.ZodOptional) return shapeOf(schema.unwrap());
  return schema instanceof z.ZodObject && !schema.def.catchall ? schema.shape : undefined;
}

/** The parts of an answer that are ours to read. `params`, `message`, `payload` and `metadata` are the user's data. */
const NESTED = ['requireApproval', 'retry'];

const REWRITES = ['params', 'content', 'payload', 'messages', 'message', 'systemPrompt'];

/** A field that the schema drops. */
interface Extra {
  readonly path: string;
  readonly field: string;
  readonly value: unknown;
  readonly known: readonly string[];
}

function extrasIn(answer: unknown, schema: unknown, prefix = ''): Extra[] {
  const shape = shapeOf(schema);
  if (!shape || !hasFields(answer)) return [];
  return Object.entries(answer).flatMap(([field, value]) => {
    if (!Object.hasOwn(shape, field)) return { path: prefix + field, field, value, known: Object.keys(shape) };
    return NESTED.includes(field) ? extrasIn(value, shape[field], `${field}.`) : [];
  });
}

const exactSchemas = new WeakMap<z.ZodType, z.ZodType>();

/** Passes only an answer that needs no tolerance, in zod's faster form, so that the usual answer takes one pass. */
function exactly(schema: z.ZodType): z.ZodType {
  const exact =
    exactSchemas.get(schema) ?? z.compile(shapeOf(schema) && schema instanceof z.ZodObject ? schema.strict() : schema);
  exactSchemas.set(schema, exact);
  return exact;
}

interface Owner {
  readonly who: string;
  readonly final: boolean;
  readonly logger: Logger;
}

/** A Void handler may return anything by chance, so one that seems to say no is only warned of, once. */
function voidCheck({ who, logger }: Owner): (answer: unknown) => unknown {
  let warned = false;
  return (answer) => {
    if (warned || !hasFields(answer)) return answer;
    const no = ['block', 'cancel', 'requireApproval'].find((field) => answer[field]);
    if (no) logger.warn(`[hooks] ${who} answered with ${no}, but that point only watches, and stops nothing`);
    warned = no !== undefined;
    return answer;
  };
}

/** Gives the check of one handler's answers: it returns the answer as it will be used, or throws. */
export function answerCheck(
  { result: schema, veto, final: rewrites = [] }: Rules,
  owner: Owner,
): (answer: unknown) => unknown {
  if (!schema) return voidCheck(owner);
  const { who, final, logger } = owner;
  const exact = exactly(schema);
  const ofFields = schema instanceof z.ZodObject;
  const nests = NESTED.some((field) => field in (shapeOf(schema) ?? {}));
  const theVeto = Object(veto?.make(undefined)) as Fields;
  const flags = Object.keys(theVeto).filter((field) => theVeto[field] === true);
  let warned = false;

  const tolerate = (answer: unknown): unknown => {
    const extras = extrasIn(answer, schema);
    const given = Object(answer) as Fields;
    // A guard's rewrite that is dropped would let the original through.
    const isLostRewrite = (field: string, value: unknown): boolean =>
      !!veto &&
      !!value &&
      slipFor(
        field,
        value,
        REWRITES.filter((own) => given[own] === undefined && own in (shapeOf(schema) ?? {})),
      ) !== undefined;
    const no = extras.find(({ field, value }) => meansNo(field, value, flags) || isLostRewrite(field, value));
    if (no)
      throw new TypeError(`its answer has ${no.path}, which this point does not take. ${suggest(no.field, no.known)}`);
    let parsed = schema.safeParse(answer);
    if (!parsed.success && hasFields(answer)) {
      // A null field means an absent one.
      parsed = schema.safeParse(Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== null)));
    }
    if (!parsed.success) throw new TypeError(`its answer is wrong: ${describeIssues(parsed.error)}`);
    const dropped = warned ? [] : extras.filter(({ path }) => path !== 'requireApproval.pluginId');
    if (dropped[0]) {
      warned = true;
      const paths = dropped.map(({ path }) => path).join(', ');
      logger.warn(
        `[hooks] ${who} answered with ${paths}, which is dropped. ${suggest(dropped[0].field, dropped[0].known)}`,
      );
    }
    return parsed.data;
  };
  const check = (answer: unknown): unknown => {
    if (!ofFields || typeof answer !== 'object') return tolerate(answer);
    // To a schema whose fields are all optional, an `Error` or a `Response` would look like a pass.
    if (!hasFields(answer))
      throw new TypeError(`its answer is wrong: it is ${Object.prototype.toString.call(answer)}, and not plain fields`);
    const parsed = nests && (answer.requireApproval ?? answer.retry) ? undefined : exact.safeParse(answer);
    return parsed?.success ? parsed.data : tolerate(answer);
  };
  if (!final) return check;

  return (answer) => {
    const checked = check(answer) as Fields;
    const rewritten = (rewrites as readonly string[]).find((field) => checked[field] !== undefined);
    if (rewritten) throw new TypeError(`a final handler may not rewrite, but it answered with ${rewritten}`);
    return checked;
  };
}
