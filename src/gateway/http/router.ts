import { messageOf } from '../../errors/errors.js';
import type { Logger } from '../../../operators/types.js';
import { bearerToken, createThrottle, tokenChecker } from './auth.js';
import type { Inbox } from '../queue/backend.js';
import { HttpError } from '../../http/body.js';
import type { Mount } from './mount.js';

export interface RouterOptions {
  /** Without one, only the open mounts can be reached. */
  readonly token?: string;
  readonly logger: Logger;
  readonly inbox: Inbox;
  /** Asked for each request, so that a reload takes effect. */
  readonly webhooks: () => (request: Request, address?: string) => Promise<Response | undefined>;
  readonly mounts: () => readonly Mount[];
}

const isBelow = (pathname: string, path: string): boolean =>
  pathname === path || pathname.startsWith(path.endsWith('/') ? path : `${path}/`);

/** Offers a request to the webhooks, then to each mount. It never rejects. */
export function createRouter(options: RouterOptions): (request: Request, address?: string) => Promise<Response> {
  const { token, logger, inbox, webhooks, mounts } = options;
  const isOperator = token === undefined ? () => false : tokenChecker(token);
  const throttle = createThrottle();

  async function mounted(request: Request, address?: string): Promise<Response> {
    const { pathname } = new URL(request.url);
    for (const mount of mounts()) {
      if (!isBelow(pathname, mount.path)) continue;
      if (!mount.open) {
        if (!isOperator(bearerToken(request.headers))) return throttle.refuse(address);
        throttle.clear(address);
      }
      const response = await mount.fetch(request, { inbox });
      if (response) return response;
    }
    return new Response('Not Found', { status: 404 });
  }

  return async (request, address) => {
    try {
      return (await webhooks()(request, address)) ?? (await mounted(request, address));
    } catch (error) {
      if (error instanceof HttpError) return error.toResponse();
      // Without the query, where a careless sender may have put a token.
      logger.error(`${request.method} ${new URL(request.url).pathname} failed: ${messageOf(error)}`);
      return new HttpError(500, 'internal error').toResponse();
    }
  };
}
