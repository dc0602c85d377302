import type { WebSocket } from 'ws';
import { buttonOf, chatServer, type Call, type Posted, type Said } from './chat-mock.js';
import { showOnDiscord } from './rules/discord-text.js';

const TOKEN = 'dummy.discord.token';
const [BOT, ADA, BOB, GROUP] = ['100000000000000009', '100000000000000001', '100000000000000002', '300000000000000001'];
const [GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT] = [1 << 9, 1 << 12, 1 << 15];

const [GUILD, ROLE, CLOSED] = ['500000000000000001', '600000000000000001', '300000000000000002'];

const chatWith = (person: string) => `2${person.slice(1)}`;

/** Discord's REST API and gateway on loopback. A session that is resumed gets what it missed, and a new one does not. */
export async function discordMock() {
  let session: { id: string; intents: number; events: object[]; socket?: WebSocket } | undefined;
  let lastMs = 0;
  const nextId = () => String(BigInt((lastMs = Math.max(lastMs, Date.now()) + 1) - 1_420_070_400_000) << 22n);
  /** What has been written, oldest first. */
  const written: any[] = [];
  /** `contentIntent` is the switch in the app's settings. */
  const more = { contentIntent: false, failedRoles: [] as number[], opensTooFast: false, opened: [] as string[] };
  const threads = new Set<string>();
  const { shared, url, sockets, files, throttle, find, remove } = await chatServer(handle);
  const gatewayUrl = url.replace('http', 'ws');

  function dispatch(t: string, d: object) {
    if (!session) return;
    const event = { op: 0, t, d, s: session.events.length + 1 };
    session.events.push(event);
    session.socket?.send(JSON.stringify(event));
  }

  sockets.on('connection', (socket) => {
    const send = (frame: object) => socket.send(JSON.stringify(frame));
    send({ op: 10, d: { heartbeat_interval: 41_250 } });
    socket.on('close', (code) => {
      if (session?.socket === socket) session = code === 1000 ? undefined : { ...session, socket: undefined };
    });
    socket.on('message', (data: Buffer) => {
      const { op, d } = JSON.parse(data.toString());
      if (op === 1) return send({ op: 11 });
      if (d.token !== TOKEN) return socket.close(4004);
      if (op === 2) {
        if (d.intents & MESSAGE_CONTENT) return socket.close(4014);
        session = { id: nextId(), intents: d.intents, events: [], socket };
        return dispatch('READY', { session_id: session.id, resume_gateway_url: gatewayUrl, user: { id: BOT } });
      }
      if (!session || session.id !== d.session_id) return send({ op: 9, d: false });
      session.socket = socket;
      session.events.slice(d.seq).forEach(send);
      return dispatch('RESUMED', {});
    });
  });

  function write({ request, response, answer }: Call, chat: string, id: string | undefined, body: any) {
    const refuse = (status: number, code: number, message: string) => {
      shared.refusals.push(message);
      answer({ code, message }, status);
    };
    if (![chatWith(ADA), chatWith(BOB), GROUP, ...threads].includes(chat)) return refuse(404, 10003, 'Unknown Channel');
    const status = throttle(chat, 1000);
    if (status) return answer({ code: 0, message: 'Failed' }, status, status === 429 ? { 'retry-after': '1' } : {});
    const old = find(chat, id!);
    if (id && !old) return refuse(404, 10008, 'Unknown Message');
    if (request.method === 'DELETE') return (remove(old!), response.writeHead(204).end());
    const { content, components } = body;
    const buttons =
      components?.flatMap((row: any) =>
        row.components.map((one: any) => ({ label: one.label, data: one.custom_id })),
      ) ??
      old?.buttons ??
      [];
    if (content.trim() === '') return refuse(400, 50006, 'Cannot send an empty message');
    const { refusal, pings, ...seen } = showOnDiscord(body, shared);
    if (refusal || buttons.some(({ data }: any) => data.length > 100)) {
      return refuse(400, 50035, 'Invalid Form Body');
    }
    shared.pings.push(...pings);
    const shown = { ...seen, buttons };
    const message = old ? Object.assign(old, shown) : { id: nextId(), chat, ...shown };
    shared.history.push(shown.text);
    answer({ id: message.id, channel_id: chat });
    if (old) return undefined;
    shared.posted.push(message);
    // The bot hears its own messages.
    const author = { id: BOT, username: 'bot', bot: true };
    written.push({ id: message.id, type: 0, channel_id: chat, author, content, mentions: [], attachments: [] });
    return dispatch('MESSAGE_CREATE', written.at(-1));
  }

  const isInGuild = (chat: string) => chat === GROUP || threads.has(chat);

  /** Without the privileged intent, a server's message comes with its contents only if it mentions the bot. */
  function seen(message: any, hasIntent: boolean): object {
    const { channel_id: chat, mentions, author, referenced_message: replied } = message;
    const isOpen = hasIntent || !isInGuild(chat) || [author, ...mentions].some(({ id }) => id === BOT);
    const hidden = { content: '', attachments: [], embeds: [], poll: undefined, message_snapshots: undefined };
    return { ...message, ...(!isOpen && hidden), referenced_message: replied && seen(replied, hasIntent) };
  }

  function read({ request, answer }: Call, path: string, chat?: string, id?: string) {
    const failure = path.endsWith('/roles') && mock.failedRoles.shift();
    if (failure) return answer({ code: 0, message: 'Failed' }, failure);
    const listed = (one: string) => ({ id: one, last_message_id: written.findLast((m) => m.channel_id === one)?.id });
    if (path === '/users/@me/guilds') return answer([{ id: GUILD }]);
    if (path === `/guilds/${GUILD}/roles`) return answer([{ id: GUILD }, { id: ROLE, tags: { bot_id: BOT } }]);
    if (path === `/guilds/${GUILD}/channels`) return answer([{ id: CLOSED, last_message_id: nextId() }, listed(GROUP)]);
    if (path === `/guilds/${GUILD}/threads/active`) return answer({ threads: [...threads].map(listed) });
    const [, asked] = /^\/channels\/(\d+)$/.exec(path) ?? [];
    const thread = threads.has(asked) && { parent_id: GROUP, thread_metadata: { archived: false } };
    if (asked) return answer({ id: asked, ...(isInGuild(asked) && { guild_id: GUILD }), ...thread });
    if (chat === CLOSED) return answer({ code: 50001, message: 'Missing Access' }, 403);
    if (!chat) return answer({ code: 0, message: '404: Not Found' }, 404);
    const all = written.filter((one) => one.channel_id === chat).map((one): any => seen(one, mock.contentIntent));
    if (id) return answer(all.find((one) => one.id === id));
    const query = new URL(request.url!, url).searchParams;
    const limit = Number(query.get('limit') ?? 50);
    if (limit > 100) return answer({ code: 50035, message: 'Invalid Form Body' }, 400);
    const before = query.get('before');
    if (before)
      return answer(
        all
          .filter((one) => BigInt(one.id) < BigInt(before))
          .slice(-limit)
          .toReversed(),
      );
    const later = all.filter((one) => BigInt(one.id) > BigInt(query.get('after')!));
    return answer(later.slice(0, limit).toReversed());
  }

  /** The bot is never told which private chats it has, here or in READY. */
  function openChat({ request, answer }: Call, person: string) {
    if (request.method === 'GET') return answer([]);
    if (![ADA, BOB].includes(person)) return answer({ code: 50033, message: 'Invalid Recipient(s)' }, 400);
    if (mock.opensTooFast) return answer({ code: 40003, message: 'You are opening direct messages too fast.' }, 403);
    mock.opened.push(person);
    return answer({ id: chatWith(person), type: 1 });
  }

  function handle(call: Call) {
    const { request, response, answer } = call;
    if (files.has(call.path)) return response.end(files.get(call.path));
    const path = decodeURIComponent(call.path).replace('/api/v10', '');
    const body = JSON.parse(call.body || '{}');
    if (/^\/interactions\/\d+\/[^/]+\/callback$/.test(path)) {
      if (body.data?.flags & 64) shared.toasts.push(body.data.content);
      return response.writeHead(204).end();
    }
    if (shared.revoked || request.headers.authorization !== `Bot ${TOKEN}`)
      return answer({ code: 0, message: '401: Unauthorized' }, 401);
    if (path === '/users/@me') return answer({ id: BOT, bot: true });
    if (path === '/users/@me/channels') return openChat(call, body.recipient_id);
    if (path === '/gateway/bot') {
      const session_start_limit = { total: 1000, remaining: 1000, reset_after: 86_400_000, max_concurrency: 1 };
      return answer({ url: gatewayUrl, shards: 1, session_start_limit });
    }
    if (/^\/channels\/\d+\/typing$/.test(path)) return response.writeHead(204).end();
    const [, chat, id] = /^\/channels\/(\d+)\/messages(?:\/(\d+))?$/.exec(path) ?? [];
    if (request.method === 'GET') return read(call, path, chat, id);
    return chat ? write(call, chat, id, body) : answer({ code: 0, message: '404: Not Found' }, 404);
  }

  /** A thread is a channel of its own. `extra` holds further fields of the message, on the wire. */
  function say(words: string, said: Said = {}, extra = {}) {
    const { from = ADA, group, mention, thread, bot, image, forward } = said;
    const { file = image && { name: 'image.png', type: 'image/png', bytes: image } } = said;
    const id = nextId();
    if (file) files.set(`/attachments/${id}`, file.bytes);
    if (thread) threads.add(thread);
    const attachments = file
      ? [{ filename: file.name, content_type: file.type, size: file.bytes.length, url: `${url}/attachments/${id}` }]
      : [];
    const message = {
      ...{ id, type: 0, channel_id: thread ?? (group ? GROUP : chatWith(from)) },
      author: { id: from, username: from === ADA ? 'Ada' : 'Bob', global_name: null, bot },
      content: mention ? `<@${BOT}> ${words}` : words,
      ...{ mentions: mention ? [{ id: BOT }] : [], mention_roles: [], attachments: forward ? [] : attachments },
      ...(forward && { message_snapshots: [{ message: { type: 0, content: forward, attachments } }] }),
      ...extra,
    };
    written.push(message);
    const redeliver = () => {
      const event = { ...seen(message, false), ...(group && { guild_id: GUILD }) };
      if ((session?.intents ?? 0) & (group ? GUILD_MESSAGES : DIRECT_MESSAGES)) dispatch('MESSAGE_CREATE', event);
    };
    redeliver();
    return { message, redeliver, isAcknowledged: undefined };
  }

  function press(posted: Posted, label: string, from = ADA) {
    const user = { id: from };
    dispatch('INTERACTION_CREATE', {
      ...{ id: nextId(), token: 'dummy', type: 3, channel: { id: posted.chat }, message: { id: posted.id } },
      ...(posted.chat === chatWith(from) ? { user } : { member: { user } }),
      data: { component_type: 2, custom_id: buttonOf(posted, label).data },
    });
  }

  const mock = Object.assign(shared, more, {
    config: { type: 'discord', token: TOKEN, apiUrl: `${url}/api` } as const,
    ...{ ada: ADA, bob: BOB, group: GROUP, role: ROLE, maxChars: 2000, say, press, chatWith },
    listeners: () => (session?.socket ? sockets.clients.size : 0),
    giveUpDelivering: () => void (session = undefined),
    connections: sockets,
  });
  return mock;
}
