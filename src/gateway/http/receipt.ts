type Writer = (json: string) => Response;

const writers = new WeakMap<Request, Writer>();

/** Lets a server write this request's receipt itself. A `Response` with a body is a web stream, and costs more than the commit. */
export const writeReceiptWith = (request: Request, writer: Writer): void => void writers.set(request, writer);

/** The 200 that says that a webhook was accepted. */
export const receiptFor = (request: Request, receipt: unknown): Response =>
  writers.get(request)?.(JSON.stringify(receipt)) ?? Response.json(receipt);
