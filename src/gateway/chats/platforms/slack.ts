import type { KnownBlock, Logger as SlackLogger, WebClientOptions } from '@slack/web-api';
import { defer, firstValueFrom, fromEvent, mergeMap, race } from 'rxjs';
import type { BotConfig } from '../channels/config.js';
import { escapeSlack } from '../channels/formats.js';
import { ANSWER_MS, KeyRefusal, isTransientStatus, Refusal } from '../channels/refusal.js';
import type { Channel, ChatAttachment, ChatButton, ChatReceiver } from '../channel.js';
import { explainAbsence, unreachable } from './peers.js';

/** undici 8, which npm would choose for Socket Mode, needs Node 22. */
const absent = explainAbsence('Slack', '@slack/web-api@8 @slack/socket-mode@3 undici@7');

const TRANSIENT = /^(ratelimited|rate_limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;
const OF_TOKEN = /^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive|missing_scope)$/;
/** The other subtypes are edits, deletions, joins and the like. */
const WRITTEN = [undefined, 'file_share', 'thread_broadcast'];

interface SlackFile {
  readonly mimetype?: string;
  readonly size?: number;
  readonly url_private?: string;
}

interface MessageEvent {
  readonly subtype?: string;
  readonly channel: string;
  readonly channel_type?: string;
  readonly ts: string;
  readonly thread_ts?: string;
  readonly user?: string;
  readonly bot_id?: string;
  readonly text?: string;
  readonly files?: readonly SlackFile[];
}

interface Interaction {
  readonly user: { readonly id: string };
  readonly channel?: { readonly id: string };
  readonly message?: { readonly ts: string; readonly thread_ts?: string };
  readonly actions?: readonly { readonly value?: string }[];
}

interface Envelope {
  readonly type: string;
  readonly body?: Interaction & { readonly event?: MessageEvent & { readonly type: string } };
  readonly ack: () => Promise<void>;
}

const unescaped = (text: string): string =>
  text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');

/** In a block, since `chat.update` has no switch for markup. `text` is then only for notifications. */
function asText(given: string, buttons?: readonly ChatButton[]): { text: string; blocks: KnownBlock[]; parse: 'none' } {
  const text = escapeSlack(given);
  const blocks: KnownBlock[] = [{ type: 'section', text: { type: 'plain_text', text, emoji: false }, expand: true }];
  const elements = buttons?.map(
    ({ label, data }) => ({ type: 'button', text: { type: 'plain_text', text: label }, value: data }) as const,
  );
  return { text, blocks: elements ? [...blocks, { type: 'actions', elements }] : blocks, parse: 'none' };
}

export async function slack({ token, appToken, apiUrl }: BotConfig & { readonly type: 'slack' }): Promise<Channel> {
  const web = await import('@slack/web-api').catch(absent);
  const { SocketModeClient } = await import('@slack/socket-mode').catch(absent);
  const quiet = (): void => undefined;
  // Its faults reach us as errors, and it would print them too.
  const logger: SlackLogger = {
    ...{ debug: quiet, info: quiet, warn: quiet, error: quiet, setLevel: quiet, setName: quiet },
    getLevel: () => web.LogLevel.ERROR,
  };
  // By default the library retries for half an hour, while a job could wait in the inbox.
  const clientOptions: WebClientOptions = {
    ...(apiUrl && { slackApiUrl: apiUrl }),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: ANSWER_MS,
  };
  const client = new web.WebClient(token, { ...clientOptions, logger });
  let me: string | undefined;

  function refuse(error: unknown, said = 'Slack answered'): never {
    if (error instanceof web.WebAPIRateLimitedError) throw new Refusal(`${said} 429`, true, error.retryAfter * 1000);
    if (error instanceof web.WebAPIHTTPError)
      throw new Refusal(`${said} ${error.statusCode}`, isTransientStatus(error.statusCode));
    if (error instanceof web.WebAPIPlatformError) {
      const code = error.data.error.slice(0, 100);
      throw OF_TOKEN.test(code)
        ? new KeyRefusal(`${said} ${code}`)
        : new Refusal(`${said} ${code}`, TRANSIENT.test(code));
    }
    throw unreachable('Slack', error instanceof web.WebAPIRequestError ? error.original : error);
  }

  function attachmentOf({ mimetype, size, url_private: url = '' }: SlackFile): ChatAttachment {
    function download(signal: AbortSignal): Promise<Response> {
      const { origin } = new URL(url);
      // A file that is only linked from another service has that service's address, which must not get the token.
      if (!/^https:\/\/[\w.-]+\.slack\.com$/.test(origin) && origin !== new URL(client.slackApiUrl).origin) {
        throw new Refusal('it is not kept on Slack', false);
      }
      return fetch(url, { signal, headers: { authorization: `Bearer ${token}` } });
    }
    return { mimeType: mimetype, bytes: size, download };
  }

  async function hear(event: MessageEvent, receiver: ChatReceiver): Promise<void> {
    const { subtype, channel, ts, thread_ts: thread, user, text = '' } = event;
    if (user === undefined || !WRITTEN.includes(subtype)) return;
    const rest = text.replaceAll(new RegExp(`<@${me}(\\|[^>]*)?>`, 'g'), '');
    const isGroup = event.channel_type !== 'im';
    await receiver.message({
      id: ts,
      chat: channel,
      // In a channel, a mention opens a thread.
      thread: thread ?? (isGroup ? ts : undefined),
      sender: { id: user, isBot: event.bot_id !== undefined || user === me || user === 'USLACKBOT' },
      text: unescaped(rest),
      isGroup,
      mentionsBot: rest !== text,
      attachments: event.files?.map(attachmentOf),
    });
  }

  async function press({ user, channel, message, actions }: Interaction, receiver: ChatReceiver): Promise<void> {
    const data = actions?.[0]?.value;
    if (!channel || !message || data === undefined) return;
    const { ts: id, thread_ts: thread } = message;
    const text = await receiver.press({ chat: channel.id, thread, id, senderId: user.id, data });
    if (text) client.chat.postEphemeral({ channel: channel.id, thread_ts: thread, user: user.id, text }).catch(quiet);
  }

  /** A mention in a channel may come as both events, which are one message by their `ts`. */
  async function take({ type, body, ack }: Envelope, receiver: ChatReceiver): Promise<void> {
    if (body?.event?.type === 'message' || body?.event?.type === 'app_mention') await hear(body.event, receiver);
    if (body && type === 'interactive') await press(body, receiver);
    await ack();
  }

  return {
    // A section block takes 3,000 characters. Counting bytes also keeps `text` within what an edit takes.
    maxChars: 3000,
    sizeOf: (text) => Buffer.byteLength(escapeSlack(text)),
    // One message a second in a channel, and 50 edits a minute in a workspace.
    pauseMs: () => 1000,
    draftPauseMs: 1500,

    async connect() {
      const blame = (key: string) => (error: unknown) => refuse(error, `Slack answered the ${key} with`);
      me = (await client.auth.test().catch(blame('token'))).user_id;
      await client.apps.connections.open({ token: appToken }).catch(blame('appToken'));
    },

    // The library's own reconnecting throws where nobody can catch it, once a try fails on the network.
    async listen(receiver, signal) {
      const socket = new SocketModeClient({ appToken, clientOptions, logger, autoReconnectEnabled: false });
      // What is not acknowledged, Slack sends again.
      socket.on('slack_event', (envelope: Envelope) => void take(envelope, receiver).catch(quiet));
      const started$ = defer(() => socket.start().catch(refuse));
      const dropped$ = started$.pipe(mergeMap(() => fromEvent(socket, 'disconnected')));
      try {
        await firstValueFrom(race(dropped$, fromEvent(signal, 'abort')));
      } finally {
        await socket.disconnect();
      }
    },

    async send({ chat: channel, thread }, text, buttons) {
      const options = { channel, thread_ts: thread, mrkdwn: false, unfurl_links: false, unfurl_media: false };
      return (await client.chat.postMessage({ ...options, ...asText(text, buttons) }).catch(refuse)).ts as string;
    },

    edit: async ({ chat: channel }, ts, text) =>
      void (await client.chat.update({ channel, ts, ...asText(text) }).catch(refuse)),
    remove: async ({ chat: channel }, ts) => void (await client.chat.delete({ channel, ts }).catch(refuse)),
    chatWith: async (users) => (await client.conversations.open({ users }).catch(refuse)).channel?.id as string,
  };
}
