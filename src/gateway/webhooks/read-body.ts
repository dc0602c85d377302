import { readBytes, tooLarge } from '../../http/body.js';
import { isForm, isFormType } from './payload.js';

const WRAPPER = 'payload=';
const ESCAPE = /%[\da-f]{2}/gi;
const PERCENT = 0x25;

/** The bytes that a body holds: a form's escapes count as one each, and the name of a field of JSON as none. */
function contentSize(body: Uint8Array, headers: Headers): number {
  // Only ASCII is looked for, so any charset will do that takes every byte.
  const text = Buffer.from(body).toString('latin1');
  if (!isForm(text, headers)) return body.byteLength;
  const escapes = (text.length - text.replace(ESCAPE, '').length) / 3;
  return body.byteLength - 2 * escapes - (text.startsWith(WRAPPER) ? WRAPPER.length : 0);
}

/** The body as it was sent, which is what a signature covers. `limit` is on what it holds. Throws an `HttpError`. */
export async function readBody(request: Request, limit: number): Promise<Uint8Array> {
  const { headers } = request;
  const fits = Number(headers.get('content-length') ?? Infinity) <= limit;
  if (fits || !isFormType(headers)) return readBytes(request, limit);
  // Taking every percent sign for an escape never counts too much, wherever a chunk ends.
  let atLeast = -WRAPPER.length;
  const overflows = (chunk: Uint8Array): boolean =>
    (atLeast = chunk.reduce((size, byte) => size + (byte === PERCENT ? -1 : 1), atLeast)) > limit;
  const body = await readBytes(request, 3 * limit + WRAPPER.length, overflows);
  if (contentSize(body, headers) > limit) throw tooLarge();
  return body;
}
