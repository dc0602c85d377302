import { messageOf } from '../../errors/errors.js';
import { bearerToken, createThrottle } from '../http/auth.js';
import { HttpError } from '../../http/body.js';
import type { WebhooksConfig } from './config.js';
import type { Mapping } from './mapping.js';
import { payloadOf, readBody } from './payload.js';
import { serveBuiltIn, serveMapping } from './routes.js';
import { senderOf } from './senders.js';
import { settingsFrom, type Settings, type WebhooksOptions } from './settings.js';

/** Undefined for a request that is not below `hooks.path`. It never rejects. */
export type Webhooks = (request: Request, clientAddress?: string) => Promise<Response | undefined>;

const notFound = (): Response => new Response('Not Found', { status: 404 });

/** Undefined when the request's credentials do not open what it asks for. */
async function serve(request: Request, url: URL, settings: Settings): Promise<Response | undefined> {
  const { headers } = request;
  const path = url.pathname.slice(settings.base.length + 1);
  const hasToken = settings.isToken(bearerToken(headers) ?? headers.get('x-openclaw-token'));
  const builtIn = path === 'agent' || path === 'wake';
  const bare = path.split('/').filter(Boolean).join('/');
  const onPath = builtIn || !bare ? [] : settings.mappings.filter((mapping) => (mapping.path ?? bare) === bare);
  const signed = onPath.filter(({ verifier }) => verifier && headers.has(verifier.header));
  if (!hasToken && signed.length === 0) return undefined;
  if (!bare) return notFound();

  const body = await readBody(request, settings.bodyLimit(bare));
  const verified = signed.filter(({ verifier }) => verifier?.verify(body, headers));
  if (!hasToken && verified.length === 0) return undefined;
  settings.agents.checkAny();
  const post = { request, url, path, payload: payloadOf(body, headers) };
  if (builtIn) return serveBuiltIn(post, settings);

  const sender = senderOf(headers, post.payload, verified[0]?.verifier?.header);
  const isOpen = (mapping: Mapping): boolean => verified.includes(mapping) || (hasToken && !mapping.config.signature);
  const ofSource = onPath.filter((mapping) => mapping.takesSource(post.payload, sender));
  if (ofSource.length === 0) return notFound();
  if (!ofSource.some(isOpen)) return undefined;
  if (sender.handshake) return sender.handshake;
  const ofEvent = ofSource.filter((mapping) => mapping.takesEvent(sender));
  // An event that nobody asked for is no failure: senders switch off an endpoint that keeps failing.
  if (ofEvent.length === 0) return new Response(null, { status: 204 });
  const mapping = ofEvent.find(isOpen);
  return mapping && serveMapping(mapping, post, sender, settings);
}

/** The routes below `hooks.path`. Rejects for a config that cannot work, so a reload can keep the old routes. */
export async function createWebhooks(config: WebhooksConfig | undefined, options: WebhooksOptions): Promise<Webhooks> {
  const settings = await settingsFrom(config ?? {}, options);
  if (!settings) return () => Promise.resolve(undefined);
  const throttle = createThrottle();

  return async (request, clientAddress) => {
    const url = new URL(request.url);
    if (!`${url.pathname}/`.startsWith(`${settings.base}/`)) return undefined;
    if (url.search && url.searchParams.has('token')) {
      return new Response('Send the token in the Authorization or X-OpenClaw-Token header, not the URL', {
        status: 400,
      });
    }
    if (request.method !== 'POST')
      return new Response('Method Not Allowed', { status: 405, headers: { allow: 'POST' } });
    try {
      const response = await serve(request, url, settings);
      if (!response) return throttle.refuse(clientAddress);
      throttle.clear(clientAddress);
      return response;
    } catch (error) {
      if (error instanceof HttpError) return error.toResponse();
      settings.logger.error(`A webhook failed: ${messageOf(error)}`);
      return new HttpError(500, 'hook failed').toResponse();
    }
  };
}
