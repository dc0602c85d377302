import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../../errors/errors.js';
import type { Mount } from '../../gateway/http/mount.js';
import type { HttpRoute } from '../../openclaw/host/types.js';
import type { Member } from '../../openclaw/loader/plugin-set.js';

/** A request as Node's server has it, for a handler that writes its own answer. */
export interface Exchange {
  readonly incoming: IncomingMessage;
  readonly outgoing: ServerResponse;
  /** What such a handler's mount answers with, so that the server writes nothing more. */
  readonly answered: Response;
}

const exchanges = new WeakMap<Request, Exchange>();

export const keepExchange = (request: Request, exchange: Exchange): void => void exchanges.set(request, exchange);

const exchangeOf = (request: Request): Exchange | undefined => exchanges.get(request);

function mountOf({ path, auth, match, handler }: HttpRoute, pluginId: string): Mount {
  return {
    path,
    open: auth === 'plugin',
    async fetch(request) {
      const exchange = exchangeOf(request);
      if (!exchange || (match === 'exact' && ![path, `${path}/`].includes(new URL(request.url).pathname))) return;
      const { incoming, outgoing, answered } = exchange;
      try {
        return (await handler(incoming, outgoing)) === false && !outgoing.headersSent ? undefined : answered;
      } catch (cause) {
        // Half an answer must not pass for a whole one.
        if (outgoing.headersSent && !outgoing.writableEnded) outgoing.destroy();
        throw new Error(`The route of the plugin ${pluginId} threw: ${messageOf(cause)}`, { cause });
      }
    },
  };
}

/** The longest path is asked first, so that a route below another keeps its own `auth`. */
export const mountsOf = (members: readonly Member[]): Mount[] =>
  members
    .flatMap(({ id, plugin }) => plugin.extensions.routes.map((route) => ({ id, route })))
    .sort(
      ({ route: a }, { route: b }) => b.path.length - a.path.length || +(b.match === 'exact') - +(a.match === 'exact'),
    )
    .map(({ id, route }) => mountOf(route, id));
