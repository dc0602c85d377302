import * as z from 'zod';
import type { Channel } from '../channel.js';

/** Who a chat channel hears, and where it sends what names no chat. */
export interface ChatRules {
  /** The ids of the people who are heard, or `'*'` for everyone. Default: nobody. */
  readonly allowFrom?: readonly (string | number)[];
  /**
   * The ids of those who may run commands and answer approvals.
   *
   * An approval has a button for each allowed decision, and its answer's `by` is `<channel>:<sender id>`.
   * - It shows the title and description, which only `redact` masks, and every argument that the tool will run with,
   *   masked by the write points.
   * - Long texts are shortened in the middle, to no less than 100 characters. If they still do not fit, the only button
   *   is Deny, and the operator can allow the call.
   * - A deferred one is posted after the reply, by a job in a session named `questions:<channel>:…`. That job waits out
   *   an outage, can be retried, and is `dropped` if the approval has been settled meanwhile. A crash may repeat the
   *   post.
   * - Its buttons work after a restart, and on any gateway. A leftover one only says that nothing is pending.
   */
  readonly owners?: readonly (string | number)[];
  /** Which of the agents answers. Default: the one that has the session. */
  readonly agentId?: string;
  /** Where webhooks and heartbeats that name no chat go: a chat's id, or `user:` and a person's. Default: the first owner. */
  readonly to?: string | number;
  /** Takes the replies of webhooks and heartbeats that name no channel. An only channel does so anyway. */
  readonly default?: boolean;
}

/**
 * A bot on one of the built-in platforms. `apiUrl` stands in for the platform's own address, which ends in `/api/` on
 * Slack, in `/api` on Discord, and has no path on Telegram. A reload keeps the connection unless one of these changes.
 * A connection that drops is made again, and a Discord session is resumed for up to 5 minutes. A 429 is obeyed. When
 * a long reply is tried again on the same gateway, it goes on from the part where it stopped.
 *
 * A reply's Markdown, beyond bold, italics, strikethrough, code and quotes:
 * - A heading is bold, except on Discord down to `###`. On Telegram a list is lines with `•` or a number.
 * - On Slack a table is its own kind, and ends its message. Elsewhere it is a grid, or a list of its rows if it would
 *   be over 60 characters wide, or holds a link or struck text. Telegram's own tables are not used, since its web
 *   clients have shown rich messages as unsupported.
 * - An image is shown as a link. Reference links, targets other than `http` and `https`, and backslashes in a path
 *   stay as written. Characters that reverse text are dropped, since they could disguise a link.
 * - A code block or a table stays whole if one message can hold it. A Telegram message also ends after 100 pieces of
 *   formatting, since Telegram ignores the rest.
 * - Discord cannot escape backticks in code, so zero-width spaces part those that would end it.
 *
 * A Telegram album is read once no part has come for a second. A reply to a part of a message quotes only that part.
 */
export type BotConfig = { readonly token: string; readonly apiUrl?: string } & (
  { readonly type: 'telegram' | 'discord' } | { readonly type: 'slack'; readonly appToken: string }
);

/** An entry of `channels` that people can talk to. */
export type ChatConfig = ChatRules & (BotConfig | { readonly channel: Channel });

const url = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL', abort: true })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'must hold no user name or password: use headers.authorization');

/** A URL that replies are posted to. */
const webhookChannel = z.strictObject({
  /**
   * - `json`, the default, posts `{ messageId, runId, sessionKey, kind, channel, to, content, payload, stopReason? }`.
   *   The receiver must escape `content` for wherever it shows it.
   * - `slack` posts `{ text, blocks }`, and `discord` posts `{ content }`, with mentions and link previews off.
   */
  type: z.enum(['json', 'slack', 'discord']).optional(),
  url,
  // Checked here, since the error that `fetch` gives for a bad header quotes its value.
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[ -~]*$/, 'must be printable ASCII')).optional(),
  /** Takes the replies of webhooks and heartbeats that name no channel. An only channel does so anyway. */
  default: z.boolean().optional(),
});

export type ChannelConfig = z.infer<typeof webhookChannel>;

/** A Discord id written as a number has lost its last digits by now, and would be someone else's. */
const id = z.custom<string | number>(
  (value) => Number.isSafeInteger(value) || (typeof value === 'string' && /^\S+$/.test(value)),
  'Give an id, in quotes if it has more than 15 digits',
);
const person = id.refine((value) => !String(value).startsWith('@'), 'Give an id: a name can pass to someone else');

const token = z
  .string()
  .trim()
  .regex(/^[\w.:-]+$/, 'must be the token alone, with no spaces or quotes');

const METHODS = ['connect', 'listen', 'send', 'edit', 'remove', 'pauseMs'] as const;
/** Room for the widest escape of any character. */
const LEAST_CHARS = 20;

const fields = z.strictObject({
  ...webhookChannel.shape,
  type: z.enum(['json', 'telegram', 'slack', 'discord']).optional(),
  url: url.optional(),
  token: token.optional(),
  appToken: token.optional(),
  apiUrl: url.optional(),
  channel: z
    .custom<Channel>(
      (value) => METHODS.every((name) => typeof (value as Partial<Channel> | null)?.[name] === 'function'),
      `must be a Channel, with ${METHODS.join(', ')}`,
    )
    .refine(({ maxChars }) => maxChars >= LEAST_CHARS, `its maxChars must be a number, at least ${LEAST_CHARS}`)
    .optional(),
  allowFrom: z.array(person).optional(),
  owners: z.array(person.refine((value) => value !== '*', 'Not everyone can be an owner. Give ids')).optional(),
  agentId: z.string().min(1).optional(),
  to: id.optional(),
});

type Fields = z.infer<typeof fields>;
type Key = keyof Fields;

const RULES: Key[] = ['allowFrom', 'owners', 'agentId', 'to'];

function kindOf({ type = 'json', url, token, channel }: Fields): { name: string; needs: Key[]; takes: Key[] } {
  if (channel) return { name: 'A channel of your own', needs: ['channel'], takes: RULES };
  if (type === 'json' || (type !== 'telegram' && url !== undefined && token === undefined)) {
    return { name: 'A channel that posts to a url', needs: ['url'], takes: ['type', 'headers'] };
  }
  const needs: Key[] = type === 'slack' ? ['token', 'appToken'] : ['token'];
  return { name: `A ${type} bot`, needs, takes: ['type', 'apiUrl', ...RULES] };
}

/** One object and not a union, whose errors could not say which key is wrong. */
const entry = fields.superRefine((given, ctx) => {
  const { name, needs, takes } = kindOf(given);
  for (const key of Object.keys(fields.shape) as Key[]) {
    const isGiven = given[key] !== undefined;
    if (isGiven ? [...needs, ...takes, 'default'].includes(key) : !needs.includes(key)) continue;
    const message = isGiven ? `${name} has no such key` : `It is missing. ${name} needs ${needs.join(' and ')}`;
    ctx.addIssue({ code: 'custom', path: [key], message });
  }
}) as z.ZodType<ChannelConfig | ChatConfig>;

export const channelsConfig = z
  .record(z.string().min(1), entry)
  .refine((all) => Object.values(all).filter((one) => one.default).length <= 1, 'only one channel can be the default');

/** Channels that post to a URL. */
export type ChannelsConfig = Record<string, ChannelConfig>;
export type AllChannels = Readonly<Record<string, ChannelConfig | ChatConfig>>;

export const isChat = (entry: ChannelConfig | ChatConfig): entry is ChatConfig =>
  (entry as Partial<ChannelConfig>).url === undefined;
