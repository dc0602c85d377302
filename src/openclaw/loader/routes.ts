import { messageOf } from '../../errors/errors.js';
import type { Mount } from '../../gateway/http/mount.js';
import type { HttpRoute } from '../host/types.js';
import { exchangeOf } from '../../app/serve/exchange.js';
import type { Member } from './plugin-set.js';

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
