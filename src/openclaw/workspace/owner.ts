import { isChat } from '../../gateway/chats/channels/config.js';
import { HEARTBEAT_SESSION } from '../../gateway/upkeep/heartbeat.js';
import type { InboundEvent } from '../../hooks/events.js';
import type { HookContext } from '../../messages/context.js';
import type { Settings } from '../config.js';
import type { Origin } from './notes.js';

/** The channel of the turns that `run` and `chat` start. */
export const TERMINAL = 'cli';

/** The operator can write into any session, and what the model says there stays for its next reader. */
const isShared = (sessionKey: string): boolean =>
  sessionKey === HEARTBEAT_SESSION || /(^|:)(hook|group|channel):/i.test(sessionKey);

const entryOf = ({ channels = {} }: Settings, name: string): NonNullable<Settings['channels']>[string] | undefined =>
  Object.hasOwn(channels, name) ? channels[name] : undefined;

/** What decides whose a turn is. It holds none of the message's text. */
export type Sender = Pick<InboundEvent, 'channel' | 'senderId' | 'isGroup' | 'commandAuthorized'> &
  Pick<HookContext, 'trigger' | 'sessionKey'>;

export const senderOf = (
  { channel, senderId, isGroup, commandAuthorized }: InboundEvent,
  { trigger, sessionKey }: HookContext,
): Sender => ({ channel, senderId, isGroup, commandAuthorized, trigger, sessionKey });

/** Whether an owner wrote the message, in a session that is theirs alone. In doubt it is not. */
export function isOwnersOwn(sender: Sender, config: Settings): boolean {
  const { channel = '', senderId, isGroup, commandAuthorized, trigger, sessionKey = '' } = sender;
  // Piped text may not command, and its reply still goes to the owner's terminal.
  if (commandAuthorized !== true && channel !== TERMINAL) return false;
  if (isGroup === true || trigger !== 'user' || isShared(sessionKey)) return false;
  // The operator's messages may name any channel or chat too, so where one is involved the sender must be its owner.
  const entry = entryOf(config, channel);
  if (!entry) return !sessionKey.startsWith('chat:');
  return isChat(entry) && (entry.owners ?? []).some((owner) => String(owner) === senderId);
}

/** Of an older note only the key is known. A chat's is an owner's if the chat has an owner's id, or only owners are heard. */
export function isOwnersNote({ sessionKey, owners }: Origin, config: Settings): boolean {
  if (owners) return true;
  const [, channel, chat] = /^chat:(.*?):direct:([^:]*)/.exec(sessionKey) ?? [];
  if (channel === undefined) return !isShared(sessionKey);
  const entry = entryOf(config, channel);
  if (!entry || !isChat(entry)) return false;
  const isOwner = (id: unknown): boolean => (entry.owners ?? []).some((owner) => String(owner) === String(id));
  return isOwner(chat) || (entry.allowFrom ?? []).every(isOwner);
}
