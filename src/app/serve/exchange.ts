import type { IncomingMessage, ServerResponse } from 'node:http';

/** A request as Node's server has it, for a handler that writes its own answer. */
export interface Exchange {
  readonly incoming: IncomingMessage;
  readonly outgoing: ServerResponse;
  /** What such a handler's mount answers with, so that the server writes nothing more. */
  readonly answered: Response;
}

const exchanges = new WeakMap<Request, Exchange>();

export const keepExchange = (request: Request, exchange: Exchange): void => void exchanges.set(request, exchange);

export const exchangeOf = (request: Request): Exchange | undefined => exchanges.get(request);
