import { bufferCount, firstValueFrom, fromEvent, interval, map, race, startWith, takeUntil, timer } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { Bookmarks } from '../queue/backend.js';
import { termsOf } from './channels/refusal.js';
import type { ChatHistory, ChatMessage } from './channel.js';
import type { Chat } from './chat.js';

const DAY_MS = 24 * 3_600_000;
/** As long as Telegram keeps a message. */
const OLDEST_MS = DAY_MS;
const REMEMBER_CHATS_MS = 30 * DAY_MS;
const TICK_MS = 60_000;
/** How long a new message waits for those that its chat has missed. Slack wants it acknowledged within 3 s. */
const PATIENCE_MS = 2000;
/** As in `allowFrom`. Its bookmark is for the private chats that have none, which not every platform lists. */
const ANYONE = '*';

export interface CatchUpOptions {
  readonly chat: Chat;
  readonly history: ChatHistory;
  readonly bookmarks: Bookmarks;
  /** Aborts when the connection ends. */
  readonly signal: AbortSignal;
  readonly isForUs: (message: ChatMessage) => boolean;
  readonly take: (message: ChatMessage) => Promise<void>;
  readonly warn: (line: string) => void;
}

/** The reading of what one chat has missed. */
interface Reading {
  readonly ids: Set<string>;
  readonly ended: Promise<void>;
  readonly endedOrSlow: Promise<unknown>;
}

interface Positions {
  /** Where a chat is read from, unless it has a later bookmark. */
  readonly since: number;
  readonly chats: ReadonlyMap<string, number>;
}

/** Has a private chat that the bot has opened read at each start. Its bookmark is too old to skip a message. */
export async function rememberChat(bookmarks: Bookmarks, { name, channel }: Chat, chat: string): Promise<void> {
  if (channel.history) await bookmarks.advance(name, { chat, at: Date.now() - OLDEST_MS });
}

/** One pass over all chats, from their bookmarks up to the present. */
class Pass {
  /** Something was not read, or not stored. Another pass must follow. */
  failed = false;
  finished = false;
  /** The chats that this happened in. Their bookmarks stay, or the next pass would skip it. */
  private readonly behind = new Set<string>();
  private readonly readings = new Map<string, Reading>();
  /** From then on, a chat that is heard for the first time has missed nothing that is owed, unless it is a stranger's. */
  private caughtUp = false;
  /** Where a stranger's private chat is read from. */
  private strangersSince = 0;
  private loaded?: Promise<Positions>;

  constructor(private readonly options: CatchUpOptions) {}

  async readAll(): Promise<void> {
    const { chat, history, signal } = this.options;
    await this.attempt(async () => {
      const { since, chats } = await this.bookmarks();
      for (const known of chats.keys()) await this.read(known).ended;
      for await (const listed of history.chats(since, signal)) await this.read(listed).ended;
    });
    // Not every platform lists a bot's private chats.
    for (const person of chat.people) {
      await this.attempt(async () => this.read(await chat.writer.chatWith(person)).ended);
    }
    this.finished = true;
  }

  /** Takes a new message, behind those that its chat has missed. */
  async take(message: ChatMessage): Promise<void> {
    const { ids, ended, endedOrSlow } = this.read(message.chat, !message.isGroup && this.options.chat.hears(ANYONE));
    await endedOrSlow;
    if (ids.has(message.id)) return;
    await this.options.take(message).catch((error: unknown) => {
      this.failIn(message.chat);
      throw error;
    });
    void ended.then(() => this.mark(message));
  }

  /** Moves the channel's bookmarks. A stranger is owed the last day, but nothing from a time when strangers were not heard. */
  advance(at: number): Promise<void> {
    const { bookmarks, chat } = this.options;
    this.caughtUp = true;
    this.strangersSince = Math.max(this.strangersSince, chat.hears(ANYONE) ? at - OLDEST_MS : at);
    return this.attempt(async () => {
      await bookmarks.advance(chat.name, { at });
      await bookmarks.advance(chat.name, { chat: ANYONE, at: this.strangersSince });
    });
  }

  /** Never rejects. What can never be read, as for want of a permission, is only logged. */
  private async attempt(work: () => Promise<unknown>, chat?: string): Promise<void> {
    const { signal, warn } = this.options;
    try {
      signal.throwIfAborted();
      await work();
    } catch (error) {
      if (termsOf(error).passing || signal.aborted) this.failIn(chat);
      if (signal.aborted) return;
      warn(`The channel ${this.options.chat.name} could not catch up on missed messages: ${messageOf(error)}`);
    }
  }

  private read(chat: string, isStranger = false): Reading {
    const begun = this.readings.get(chat);
    if (begun) return begun;
    const ids = new Set<string>();
    const isOwed = !this.caughtUp || isStranger;
    const ended = isOwed ? this.attempt(() => this.takeMissed(chat, ids, isStranger), chat) : Promise.resolve();
    const reading = { ids, ended, endedOrSlow: firstValueFrom(race(ended, timer(PATIENCE_MS))) };
    this.readings.set(chat, reading);
    return reading;
  }

  private async takeMissed(chat: string, ids: Set<string>, isStranger: boolean): Promise<void> {
    const { history, isForUs, take, signal } = this.options;
    const { since, chats } = await this.bookmarks();
    const after = Math.max(isStranger ? this.strangersSince : since, chats.get(chat) ?? 0);
    for await (const message of history.messages(chat, after, signal)) {
      if ((message.sentAt ?? Infinity) <= after || !isForUs(message)) continue;
      await take(message);
      ids.add(message.id);
      await this.mark(message);
    }
  }

  private async mark({ chat, sentAt: at }: ChatMessage): Promise<void> {
    const { bookmarks, chat: channel, warn } = this.options;
    if (at === undefined || this.behind.has(chat)) return;
    // The inbox's keys make it harmless to read the message again.
    await bookmarks
      .advance(channel.name, { chat, at })
      .catch((error: unknown) => warn(`A bookmark of the channel ${channel.name} was not stored: ${messageOf(error)}`));
  }

  private failIn(chat: string | undefined): void {
    this.failed = true;
    if (chat !== undefined) this.behind.add(chat);
  }

  private bookmarks(): Promise<Positions> {
    return (this.loaded ??= this.load());
  }

  private async load(): Promise<Positions> {
    const { bookmarks, chat: channel, warn } = this.options;
    const now = Date.now();
    await bookmarks.prune(now - REMEMBER_CHATS_MS);
    const all = await bookmarks.list(channel.name);
    // What was written before a channel first listened is not owed an answer.
    const { at: since } = all.find(({ chat }) => chat === undefined) ?? { at: now };
    if (since === now) await bookmarks.advance(channel.name, { at: now });
    if (since < now - OLDEST_MS) warn(`The channel ${channel.name} catches up only on the last day's messages`);
    const chats = new Map(all.flatMap(({ chat, at }) => (chat === undefined ? [] : [[chat, at] as const])));
    this.strangersSince = Math.max(chats.get(ANYONE) ?? since, now - OLDEST_MS);
    if (!chats.delete(ANYONE)) await bookmarks.advance(channel.name, { chat: ANYONE, at: since });
    return { since: Math.max(since, now - OLDEST_MS), chats };
  }
}

/**
 * For one connection: reads what was written while nobody listened. A chat's bookmark is its last message that was
 * stored. The channel's bookmark is a time until which nothing was missed in any chat, also in those not yet seen.
 */
export class CatchUp {
  private pass: Pass;
  private latest?: AbortController;
  private unstored = 0;

  constructor(private readonly options: CatchUpOptions) {
    this.pass = new Pass(options);
  }

  start(): void {
    const { signal } = this.options;
    if (signal.aborted) return;
    if (!this.latest) this.keepTicking();
    this.latest?.abort();
    this.latest = new AbortController();
    this.pass = new Pass({ ...this.options, signal: AbortSignal.any([signal, this.latest.signal]) });
    void this.pass.readAll();
  }

  async take(message: ChatMessage): Promise<void> {
    this.unstored++;
    await this.pass.take(message).finally(() => this.unstored--);
  }

  private keepTicking(): void {
    // The bookmark lags by two ticks, in which a connection that has died in silence, or slept, is found out.
    interval(TICK_MS)
      .pipe(
        startWith(0),
        map(() => Date.now()),
        bufferCount(3, 1),
        takeUntil(fromEvent(this.options.signal, 'abort')),
      )
      .subscribe(([at = 0]) => this.tick(at));
  }

  private tick(at: number): void {
    const { finished, failed } = this.pass;
    if (finished && failed) this.start();
    else if (finished && this.unstored === 0) void this.pass.advance(at);
  }
}
