import { wordOf, type Payload } from './payload.js';
import { valueAt } from './template.js';

/** An event that a mapping gets only if it asks for it. */
interface OptIn {
  /** `match.event` asks with this name, or with a longer one that it starts. */
  readonly event: string;
  /**
   * A template asks by reading one of these fields of the payload's `event`, which a person's message lacks, and a
   * transform always does. Without them, only the name asks.
   */
  readonly fields?: readonly string[];
}

/** What sets a Slack message apart from a person's plain text. */
export interface SlackMessage {
  readonly event?: string;
  /** The app's own words, to which no mapping may reply. */
  readonly isEcho?: boolean;
  readonly optIn?: OptIn;
  /** It need not have the fields that a template expects, so a blank result is no mistake in the config. */
  readonly mayBeBlank?: boolean;
}

const BOT = 'message.bot_message';
const CHANGE_FIELDS = ['subtype', 'message', 'previous_message', 'deleted_ts'];

function isOwn(message: unknown, { api_app_id: appId, authorizations }: Payload): boolean {
  const user = wordOf(valueAt(message, 'user'));
  const isBotUser = (one: unknown): boolean => valueAt(one, 'is_bot') === true && valueAt(one, 'user_id') === user;
  if (user && Array.isArray(authorizations) && authorizations.some(isBotUser)) return true;
  return appId !== undefined && valueAt(message, 'app_id') === appId;
}

/** Empty for any event but a message or a mention. */
export function slackMessage(payload: Payload): SlackMessage {
  const field = (name: string): unknown => valueAt(payload, 'event', name);
  // Our replies mention nobody, so another bot's mention cannot start a loop.
  if (field('type') === 'app_mention') return { isEcho: isOwn(payload.event, payload) };
  if (field('type') !== 'message') return {};

  const subtype = wordOf(field('subtype'));
  const botId = wordOf(field('bot_id'));
  const isEcho = isOwn(subtype === 'message_changed' ? field('message') : payload.event, payload);
  // A post through an incoming webhook, as our replies are, need not name its app. So any bot may be this one.
  if (botId || subtype === 'bot_message') {
    return { event: botId ? `${BOT}.${botId}` : BOT, isEcho, optIn: { event: BOT }, mayBeBlank: true };
  }
  if (!subtype) return { isEcho, mayBeBlank: !wordOf(field('text')) };

  const event = `message.${subtype}`;
  // The text of a message whose key was revoked is only a placeholder.
  const hasText = field('text') !== undefined && field('hidden') !== true && subtype !== 'ekm_access_denied';
  const saysSomething = hasText || field('files') !== undefined;
  return { event, isEcho, optIn: saysSomething ? undefined : { event, fields: CHANGE_FIELDS }, mayBeBlank: true };
}
