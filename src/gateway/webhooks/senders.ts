import { wordOf, type Payload } from './payload.js';
import { slackMessage, type SlackMessage } from './slack-messages.js';
import { valueAt } from './template.js';

/** What the conventions of a well-known sender say about one request. */
export interface Sender extends SlackMessage {
  /** For `match.source`. */
  readonly source?: string;
  /** For `match.event`. */
  readonly event?: string;
  /** The same on each retry. */
  readonly deliveryId?: string;
  /** The answer to a request that only tests the endpoint. */
  readonly handshake?: Response;
  /** The sender would show an answer's body to a person. */
  readonly wantsEmptyAnswer?: boolean;
}

function github(headers: Headers, payload: Payload): Sender {
  const event = headers.get('x-github-event') ?? '';
  const action = wordOf(payload.action);
  return {
    source: 'github',
    event: action ? `${event}.${action}` : event,
    deliveryId: wordOf(headers.get('x-github-delivery')),
    handshake: event === 'ping' ? Response.json({ ok: true }) : undefined,
  };
}

function slack(payload: Payload): Sender {
  // Slash commands and interactions have a trigger id, and events an event id.
  const trigger = wordOf(payload.trigger_id);
  return {
    source: 'slack',
    event: wordOf(valueAt(payload, 'event', 'type')) ?? wordOf(payload.command) ?? wordOf(payload.type),
    deliveryId: wordOf(payload.event_id) ?? trigger,
    handshake: payload.type === 'url_verification' ? Response.json({ challenge: payload.challenge }) : undefined,
    wantsEmptyAnswer: trigger !== undefined,
    ...slackMessage(payload),
  };
}

/** `proof` is the header of the signature that held, if one did: other senders' headers then count for nothing. */
export function senderOf(headers: Headers, payload: Payload, proof?: string): Sender {
  const has = (signature: string, mark = signature): boolean => (proof ? proof === signature : headers.has(mark));
  if (has('x-hub-signature-256', 'x-github-event')) return github(headers, payload);
  if (has('x-slack-signature')) return slack(payload);
  return { event: wordOf(payload.type), deliveryId: wordOf(headers.get('webhook-id')) };
}
