import { z } from 'zod';
import type { Logger } from '../../operators/types.js';
import type { Rules } from './point.js';

/** One line that names each wrong field. */
export const describeIssues = ({ issues }: z.ZodError): string =>
  issues.map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message)).join('; ');

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const compiled = new WeakMap<z.ZodType, z.ZodType>();

/** zod's faster form of a schema. Where it cannot make one, as under a strict content policy, it gives the schema back. */
function quickly(schema: z.ZodType): z.ZodType {
  const quick = compiled.get(schema) ?? z.compile(schema);
  compiled.set(schema, quick);
  return quick;
}

/** Gives the check of one handler's answers: it returns the answer as it will be used, or throws. */
export function answerCheck(
  { result: schema, final: rewrites = [] }: Rules,
  { who, final, logger }: { who: string; final: boolean; logger: Logger },
): ((answer: unknown) => unknown) | undefined {
  if (!schema) return undefined;
  const known = schema instanceof z.ZodObject && !schema.def.catchall ? new Set(Object.keys(schema.shape)) : undefined;
  const quick = quickly(schema);
  let warned = false;

  return (answer) => {
    let parsed = quick.safeParse(answer);
    if (!parsed.success && isRecord(answer)) {
      // A null field means an absent one. Looking for those only now keeps the usual answer to one pass.
      parsed = schema.safeParse(Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== null)));
    }
    if (!parsed.success) throw new TypeError(`its answer is wrong: ${describeIssues(parsed.error)}`);
    if (known && !warned) {
      for (const field in answer as object) {
        if (known.has(field)) continue;
        const unknown = Object.keys(answer as object).filter((other) => !known.has(other));
        logger.warn(
          `[hooks] ${who} answered with ${unknown.join(', ')}, which is dropped. Known: ${[...known].join(', ')}`,
        );
        warned = true;
        break;
      }
    }
    const checked = parsed.data as Record<string, unknown>;
    const rewritten = final ? (rewrites as readonly string[]).find((field) => checked[field] !== undefined) : undefined;
    if (rewritten) throw new TypeError(`a final handler may not rewrite, but it answered with ${rewritten}`);
    return checked;
  };
}
