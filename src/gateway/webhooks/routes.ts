import { receiptFor } from '../http/exchange.js';
import { messageOf } from '../../errors/errors.js';
import { HttpError } from '../../http/body.js';
import { BlankError } from './action.js';
import { agentAction, wakeAction } from './built-in.js';
import { byContent, byDelivery, byWindow, digest, givenKey, type KeyOf, type SourceOf } from './idempotency.js';
import type { Mapping } from './mapping.js';
import { fieldsOf, type Payload } from './payload.js';
import type { Sender } from './senders.js';
import type { Settings } from './settings.js';
import { submit, type Receipt } from './submit.js';
import { valueAt } from './template.js';

/** A request that has been authenticated and read. */
export interface Post {
  readonly request: Request;
  readonly url: URL;
  /** Below the base, as requested. */
  readonly path: string;
  readonly payload: Payload;
}

/** By pattern, so that a proxy's or another sender's credentials are covered as well as ours. */
const CREDENTIAL = /authorization|cookie|token|signature|secret|password|assertion|api-?key/;

export async function serveBuiltIn({ request, path, payload }: Post, settings: Settings): Promise<Response> {
  const { headers } = request;
  const action = (path === 'wake' ? wakeAction : agentAction)(payload, settings);
  const key = givenKey(headers, payload);
  const keyOf = key === undefined ? undefined : byContent(path, key);
  const waits = payload.waitForCompletion === true;
  const receipt = await submit([action], { hook: path, source: 'Webhook', headers, keyOf, waits }, settings);
  if (!receipt?.runId || !waits) return receiptFor(request, receipt);
  // The job is safe even if the wait is cut short, and an error status would have the sender post it again.
  const completion = await settings.intake.completion(receipt.runId, request.signal).catch(() => undefined);
  return Response.json({ ...receipt, completion });
}

function keysFor(mapping: Mapping, post: Post, sender: Sender, now: string): KeyOf | undefined {
  const { request, url, path, payload } = post;
  // No signature covers the URL, so a replay must not become new work by spelling it another way.
  if (sender.deliveryId) return byDelivery(`${mapping.path} ${mapping.id}`, sender.deliveryId);
  const route = `${path} ${mapping.id}`;
  const key = givenKey(request.headers, payload);
  const { forEach } = mapping.config;
  if (forEach === undefined) return key === undefined ? undefined : byContent(route, key, now);

  const element: SourceOf = (_action, index) => valueAt(payload, forEach, index);
  if (key !== undefined) return byContent(route, key, now, element);
  // What tells two orders of the same goods apart may be outside the list.
  const around = digest({ ...payload, [forEach]: undefined }, url.search);
  const withinWindow = byWindow((window) => byContent(route, window + around, now, element));
  if (mapping.path !== 'gmail') return withinWindow;

  // A mail with the same id and text is the same mail, however late it comes again, and whatever its labels are by then.
  const idOf = (index: number): unknown => valueAt(payload, forEach, index, 'id') ?? undefined;
  // The preset's action has the id already, and the keys that are on record for it must stay the same.
  const byMail = byContent(route, '', now, ({ sessionKey }, index) =>
    sessionKey === `hook:gmail:${String(idOf(index))}` ? undefined : idOf(index),
  );
  return (action, index) => (idOf(index) === undefined ? withinWindow : byMail)(action, index);
}

async function runMapping(
  mapping: Mapping,
  post: Post,
  sender: Sender,
  settings: Settings,
): Promise<Receipt | undefined> {
  const { request, url, path, payload } = post;
  const now = new Date().toISOString();
  const headers = Object.fromEntries([...request.headers].filter(([name]) => !CREDENTIAL.test(name)));
  const scope = { payload, path, now, headers, query: fieldsOf(url.searchParams) };
  const actions = await mapping.actions(scope, url).catch((cause: unknown) => {
    if (cause instanceof HttpError) throw cause;
    settings.logger.error(`The webhook mapping "${mapping.id}" failed: ${messageOf(cause)}`);
    throw new HttpError(500, 'hook mapping failed', { cause });
  });
  const source = mapping.path === 'gmail' ? 'Email' : 'Webhook';
  const keyOf = keysFor(mapping, post, sender, now);
  return submit(
    actions,
    {
      hook: mapping.id,
      mapping: mapping.label(settings.base),
      source,
      headers: request.headers,
      keyOf,
      quotes: mapping.quotes,
    },
    settings,
  );
}

export async function serveMapping(
  mapping: Mapping,
  post: Post,
  sender: Sender,
  settings: Settings,
): Promise<Response> {
  const receipt = await runMapping(mapping, post, sender, settings).catch((error: unknown) => {
    if (sender.mayBeBlank && error instanceof BlankError) return undefined;
    throw error;
  });
  if (sender.wantsEmptyAnswer) return new Response(null);
  return receipt ? receiptFor(post.request, receipt) : new Response(null, { status: 204 });
}
