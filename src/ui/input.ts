import type { z } from 'zod';
import { HttpError, readJson } from '../http/body.js';
import { describeIssues } from '../messages/schema.js';

/** A history holds tools' arguments a few levels down, and one that is refused would be refused with every message. */
const MAX_DEPTH = 256;

export async function readBody(request: Request, maxBytes: number): Promise<unknown> {
  // Another site's form can post with the user's cookies, but not with this type.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '')) {
    throw new HttpError(415, 'The content type must be application/json.');
  }
  return readJson(request, { maxBytes, maxDepth: MAX_DEPTH }).catch((error: unknown) => {
    if (!(error instanceof HttpError && error.status === 413)) throw error;
    throw new HttpError(413, `The request has more than ${maxBytes} bytes (maxBodyBytes).`);
  });
}

export function parse<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new HttpError(400, `The request is malformed: ${describeIssues(parsed.error)}`);
  return parsed.data;
}
