// Reads a request within limits, for the gateway and the chat handlers. It uses nothing of Node's.
import { messageOf } from '../errors/errors.js';
import { decodeText } from './decode-text.js';

export const MAX_BODY_BYTES = 256 * 1024;
const MAX_JSON_DEPTH = 64;
const BODY_TIMEOUT_MS = 30_000;
const MOST_DISCARDED_BYTES = 64 * 1024 * 1024;

/** A refusal whose message is meant for the sender. */
export class HttpError extends Error {
  readonly headers: Readonly<Record<string, string>>;

  constructor(
    readonly status: number,
    message: string,
    options: ErrorOptions & { headers?: Record<string, string> } = {},
  ) {
    super(message, options);
    this.headers = options.headers ?? {};
  }

  toResponse(): Response {
    return Response.json({ ok: false, error: this.message }, { status: this.status, headers: this.headers });
  }
}

export const tooLarge = (): HttpError => new HttpError(413, 'payload too large');
const tooSlow = (): HttpError => new HttpError(408, 'request body timeout', { headers: { connection: 'close' } });

/** Past the limit it refuses at once, and then discards: a sender that is cut off in mid-write never sees the 413. */
async function readCounting(
  body: ReadableStream<Uint8Array>,
  maxBytes: number,
  refuse: () => void,
  overflows?: (chunk: Uint8Array) => boolean,
): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  let refused = false;
  for await (const chunk of body) {
    size += chunk.byteLength;
    if (refused) {
      if (size > maxBytes + MOST_DISCARDED_BYTES) break;
    } else if (size > maxBytes || overflows?.(chunk)) {
      refused = true;
      refuse();
    } else chunks.push(chunk);
  }
  return new Uint8Array(await new Blob(chunks as BlobPart[]).arrayBuffer());
}

/**
 * The body as it was sent. Throws an `HttpError`: 408 if it stalls, and 413 as soon as it passes `maxBytes`, or
 * `overflows`, which is shown each chunk, says so.
 */
export async function readBytes(
  request: Request,
  maxBytes: number = MAX_BODY_BYTES,
  overflows?: (chunk: Uint8Array) => boolean,
): Promise<Uint8Array> {
  const declared = request.headers.get('content-length');
  if (Number(declared) > maxBytes) throw tooLarge();
  let deadline: ReturnType<typeof setTimeout> | undefined;
  const bytes = await new Promise<Uint8Array>((resolve, reject) => {
    deadline = setTimeout(() => reject(tooSlow()), BODY_TIMEOUT_MS);
    // HTTP itself holds a body to its declared length, and reading it whole spares the cost of a web stream.
    const body = declared === null || overflows ? request.body : null;
    const reading = body
      ? readCounting(body, maxBytes, () => reject(tooLarge()), overflows)
      : request.arrayBuffer().then((all) => new Uint8Array(all));
    reading.then(resolve, (cause: unknown) =>
      reject(cause instanceof HttpError ? cause : new HttpError(400, 'the body could not be read', { cause })),
    );
  }).finally(() => clearTimeout(deadline));
  if (bytes.byteLength > maxBytes) throw tooLarge();
  return bytes;
}

function nestsPast(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => nestsPast(item, depth - 1));
}

/** Blank text is `{}`. Throws an `HttpError` (400) for bad JSON, or JSON nested deeper than `maxDepth`. */
export function parseJson(text: string, maxDepth: number = MAX_JSON_DEPTH): unknown {
  let value: unknown;
  try {
    value = text.trim() === '' ? {} : JSON.parse(text);
  } catch (cause) {
    throw new HttpError(400, `the body is not JSON: ${messageOf(cause)}`, { cause });
  }
  if (nestsPast(value, maxDepth)) throw new HttpError(400, `the JSON nests deeper than ${maxDepth} levels`);
  return value;
}

/** The text of a body, or of a part of one, by the request's `charset`. Throws an `HttpError` (400) if it does not fit. */
export function bodyText(bytes: Uint8Array, headers: Headers): string {
  const charset = /;\s*charset\s*=\s*"?([^";\s]+)/i.exec(headers.get('content-type') ?? '')?.[1];
  try {
    return decodeText(bytes, { name: 'the body', charset });
  } catch (cause) {
    throw new HttpError(400, `${messageOf(cause)}, or give its charset in the content type`, { cause });
  }
}

/** A form's names and values. An escape is a byte in the request's `charset`, which `URLSearchParams` would ignore. */
export function formFields(bytes: Uint8Array, headers: Headers): [name: string, value: string][] {
  const read = (part: string): string => {
    const unescaped = part.replace(/\+|%([\da-f]{2})/gi, (_, hex: string = '20') =>
      String.fromCharCode(parseInt(hex, 16)),
    );
    return bodyText(
      Uint8Array.from(unescaped, (byte) => byte.charCodeAt(0)),
      headers,
    );
  };
  return Array.from(bytes, (byte) => String.fromCharCode(byte))
    .join('')
    .split('&')
    .filter((field) => field !== '')
    .map((field) => {
      const [name = '', ...value] = field.split('=');
      return [read(name), read(value.join('='))];
    });
}

/** Throws an `HttpError`: 400, 408 or 413. */
export async function readJson(
  request: Request,
  { maxBytes, maxDepth }: { maxBytes?: number; maxDepth?: number } = {},
): Promise<unknown> {
  return parseJson(bodyText(await readBytes(request, maxBytes), request.headers), maxDepth);
}
