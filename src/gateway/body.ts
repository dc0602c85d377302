import { Deadline } from '../../operators/deadline.js';
import { messageOf } from '../../operators/errors.js';

export const MAX_BODY_BYTES = 256 * 1024;
export const MAX_JSON_DEPTH = 64;
const BODY_TIMEOUT_MS = 30_000;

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

/** The rest of a refused body is never read, so its connection cannot carry another request. */
const unread = (status: number, message: string): HttpError =>
  new HttpError(status, message, { headers: { connection: 'close' } });

async function readCounting(body: ReadableStream<Uint8Array>, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling would close the socket before the 413 is written.
  for await (const chunk of body.values({ preventCancel: true })) {
    size += chunk.byteLength;
    if (size > maxBytes) throw unread(413, 'payload too large');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

/** The body as it was sent. Throws an `HttpError`: 413 as soon as it passes `maxBytes`, 408 if it stalls. */
export async function readBytes(request: Request, maxBytes: number = MAX_BODY_BYTES): Promise<Uint8Array> {
  const declared = request.headers.get('content-length');
  if (Number(declared) > maxBytes) throw unread(413, 'payload too large');
  let deadline: Deadline | undefined;
  const bytes = await new Promise<Uint8Array>((resolve, reject) => {
    deadline = new Deadline(BODY_TIMEOUT_MS, { expire: () => reject(unread(408, 'request body timeout')) });
    // HTTP itself holds a body to its declared length, and reading it whole spares the cost of a web stream.
    const body = declared === null ? request.body : null;
    const reading = body ? readCounting(body, maxBytes) : request.arrayBuffer().then((all) => new Uint8Array(all));
    reading.then(resolve, (cause: unknown) =>
      reject(cause instanceof HttpError ? cause : new HttpError(400, 'the body could not be read', { cause })),
    );
  }).finally(() => deadline?.clear());
  if (bytes.byteLength > maxBytes) throw unread(413, 'payload too large');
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

const decoder = new TextDecoder();

export const textOf = (bytes: Uint8Array): string => decoder.decode(bytes);

/** Throws an `HttpError`: 400, 408 or 413. */
export async function readJson(
  request: Request,
  { maxBytes, maxDepth }: { maxBytes?: number; maxDepth?: number } = {},
): Promise<unknown> {
  return parseJson(textOf(await readBytes(request, maxBytes)), maxDepth);
}
