// Whose a turn is, and whose a note of `session-memory` is, which its first lines say.
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { isChat, type ChatConfig } from '../../gateway/chats/channels/config.js';
import { HEARTBEAT_SESSION } from '../../gateway/upkeep/heartbeat.js';
import type { InboundEvent } from '../../hooks/events.js';
import type { HookContext } from '../../messages/context.js';
import type { Settings } from '../config.js';
import { attempt } from '../../errors/errors.js';

/** The channel of the turns that `run` and `chat` start. */
export const TERMINAL = 'cli';

/** The session that they go on with, unless another is named. */
const OWNERS_SESSION = 'agent:main:main';

/** The keys that the gateway and OpenClaw give to sessions that others read. It only ever withholds the memory. */
const isReserved = (sessionKey: string): boolean =>
  sessionKey === HEARTBEAT_SESSION || /^chat:|(^|:)(hook|group|channel):/i.test(sessionKey);

/** A channel that people talk to, as the config has it. */
function chatIn({ channels = {} }: Settings, name: string): ChatConfig | undefined {
  const entry = Object.hasOwn(channels, name) ? channels[name] : undefined;
  return entry && isChat(entry) ? entry : undefined;
}

const isOwnerOf = (chat: ChatConfig | undefined, id: string | number | undefined): boolean =>
  chat?.owners?.some((owner) => String(owner) === id?.toString()) ?? false;

/** What decides whose a turn is. It holds none of the message's text. */
export type Sender = Pick<InboundEvent, 'channel' | 'senderId' | 'messageId' | 'isGroup' | 'commandAuthorized'> &
  Pick<HookContext, 'trigger' | 'sessionKey'>;

export const senderOf = (
  { channel, senderId, messageId, isGroup, commandAuthorized }: InboundEvent,
  { trigger, sessionKey }: HookContext,
): Sender => ({ channel, senderId, messageId, isGroup, commandAuthorized, trigger, sessionKey });

/** Whether an owner wrote the message, in a session that is theirs alone. In doubt it is not. */
export function isOwnersOwn(sender: Sender, config: Settings): boolean {
  const { channel, senderId, messageId, isGroup, commandAuthorized, trigger, sessionKey = '' } = sender;
  if (trigger !== 'user' || isGroup === true) return false;
  // Piped text may not command, and its reply still goes to the owner's terminal. `--session` may name anyone's session.
  if (channel === TERMINAL && !Object.hasOwn(config.channels ?? {}, channel)) return !isReserved(sessionKey);
  if (commandAuthorized !== true) return false;
  // The operator's token may be that of a backend, which relays what its users write.
  if (channel === undefined) return senderId === undefined && sessionKey === OWNERS_SESSION;
  // The operator can name a channel and a sender too, but only a platform gives a message an id.
  return messageId !== undefined && isOwnerOf(chatIn(config, channel), senderId);
}

/** Of a note by 0.2.0 only the key is known. A chat's is an owner's if it has an owner's id, or only owners are heard. */
export function isOwnersNote({ sessionKey, owners }: Origin, config: Settings): boolean {
  if (owners) return true;
  const [, channel, id] = /^chat:(.*?):direct:([^:]*)/.exec(sessionKey) ?? [];
  if (channel === undefined) return !isReserved(sessionKey);
  const chat = chatIn(config, channel);
  return !!chat && (isOwnerOf(chat, id) || (chat.allowFrom ?? []).every((heard) => isOwnerOf(chat, heard)));
}

/** Room for the heading of any key that a person would use. */
const HEAD_BYTES = 65_536;
const OWNERS = " (an owner's), ended ";

export const notesIn = (workspaceDir: string): string => join(workspaceDir, 'memory');

const headingOf = (sessionKey: string): string => `# Session ${JSON.stringify(sessionKey)}`;

export const headOf = (sessionKey: string, sessionId: string, ended: Date): string =>
  `${headingOf(sessionKey)}\n\nId ${sessionId}${OWNERS}${ended.toISOString()}`;

export interface Origin {
  readonly sessionKey: string;
  /** Releases up to 0.2.0 wrote a note for anyone's session, and did not say whose. */
  readonly owners: boolean;
  /** When its session ended, as an ISO date. */
  readonly ended?: string;
}

/** Undefined for a file that is no session's note. */
export async function originOf(path: string): Promise<Origin | undefined> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const head = await text(createReadStream(path, { end: HEAD_BYTES }));
  const [, key, line = ''] = /^# Session ("[^\r\n]*")\s+(Id [^\r\n]*)/.exec(head) ?? [];
  if (key === undefined) return undefined;
  const ended = /, ended (\S+)$/.exec(line)?.[1];
  return attempt(() => ({ sessionKey: JSON.parse(key) as string, owners: line.includes(OWNERS), ended }));
}
