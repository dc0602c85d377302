import type { Change } from '../hooks/state/tables.js';
import type {
  AssistantMessage,
  CallFate,
  ModelMessage,
  Params,
  SummaryMessage,
  UserMessage,
} from '../messages/messages.js';

export const TRANSCRIPT_VERSION = 3;

/**
 * The first entry of every transcript. One of an older version is upgraded by appending its header again and, for
 * version 1, its latest compaction with `kept`.
 */
export interface HeaderEntry {
  readonly type: 'session';
  readonly version: number;
  readonly sessionId: string;
  readonly sessionKey: string;
  readonly timestamp: number;
  /** The id that the session had before its reset. */
  readonly resumedFrom?: string;
  /** The session that this one works for, as a subagent's does. Forgetting that one forgets this one. */
  readonly parent?: string;
}

export interface PageMark {
  /** The page's own id for the person's message. */
  readonly messageId?: string;
}

/** What is known of a call besides its result. */
export interface CallRecord {
  readonly fate: CallFate;
  /** The arguments that guards gave it in place of the model's, as the write points left them. */
  readonly params?: Params;
  /** The deferred approval that it settles. */
  readonly approvalId?: string;
  /** Nobody is shown it: it was never taken up, or the model made its name up. */
  readonly hidden?: true;
}

export interface MessageEntry {
  readonly type: 'message';
  /** The turn that wrote it, so that a resumed turn finds what it has already done. */
  readonly runId: string;
  /**
   * On an assistant's message: the id that its text is delivered under. On a user's: `<runId>:blocked`, which marks
   * the note that stands in for a message that the gate refused.
   */
  readonly messageId?: string;
  /** On the result of a handoff: the agent that has the session from here on. */
  readonly handoffTo?: string;
  /** On a message that steered this turn: the id that it was sent under. */
  readonly joinedAs?: string;
  /** No person wrote it, or it only stands in for a message that a plugin withheld. */
  readonly note?: true;
  /** A copy of its turn's message at this index, made when the turn was run again after later ones. It replaces that. */
  readonly moved?: number;
  /** On the message that begins a turn which is `onPage`. */
  readonly page?: PageMark;
  /** On a result that the turn which made its call has stored. */
  readonly call?: CallRecord;
  /**
   * Files are in it, as base64. A call that was blocked, denied, aborted or cut off by a crash has an error result that
   * says so. An assistant's `providerMetadata.turnstream` says what its request left out and what its thinking was made
   * under, so that later requests can do the same.
   */
  readonly message: ModelMessage;
}

/** From here on the model sees `message` in place of the transcript's first `replaces` messages. */
export interface CompactionEntry {
  readonly type: 'compaction';
  readonly replaces: number;
  /** How many of the messages before this entry it does not stand for. With it, the older ones need not be read. */
  readonly kept?: number;
  /** The agent that had the session. */
  readonly handedTo?: string;
  /** All that guards remembered then, so that the older entries need not be read for that either. */
  readonly state?: readonly Change[];
  readonly message: SummaryMessage;
}

/** Tells a call that was still waiting for a person at a crash from one that may have run. */
export interface ApprovalEntry {
  readonly type: 'approval';
  readonly toolCallId: string;
  readonly state: 'pending' | 'deferring' | 'allowed';
}

/** Something that the person was shown, or sent without the model seeing it. It is never sent to a model. */
export interface ShownEntry {
  readonly type: 'shown';
  readonly messageId: string;
  /** The turn that it belongs to. Before version 3, that is the turn of the entry before it. */
  readonly runId?: string;
  /** Left out if it is the text of the stored message with this id. */
  readonly message?: UserMessage | AssistantMessage;
}

/** How a turn ended that is `onPage`. It is never sent to a model. */
export interface EndingEntry {
  readonly type: 'ending';
  readonly runId: string;
  readonly page: PageMark;
  readonly status: string;
  readonly code?: string;
}

/** The turn `replaces`, and all after it, are out of the history from here on. What guards remember is untouched. */
export interface RewindEntry {
  readonly type: 'rewind';
  /** The turn that takes their place. */
  readonly runId: string;
  readonly replaces: string;
  /** How many of the history's last messages those turns have. */
  readonly drops: number;
  /** The agent that had the session before them. */
  readonly handedTo?: string;
  /** Tells the model which of their tools had run. It is in this entry so that no crash can part the two. */
  readonly message?: AssistantMessage;
}

/** Changes to what guards remember. It is never sent to a model. */
export interface StateEntry {
  readonly type: 'state';
  /** Each is `[path, value]`, or `[path]` to delete. */
  readonly changes: readonly Change[];
  /** It has all of the state, in a transcript that has no messages. So no entry before it is needed but the header. */
  readonly whole?: true;
}

/** One line of a transcript. Entries are plain JSON, and are only ever appended. */
export type Entry =
  HeaderEntry | MessageEntry | CompactionEntry | ApprovalEntry | ShownEntry | EndingEntry | RewindEntry | StateEntry;

type Awaitable<Value> = Value | PromiseLike<Value>;

/** A tool call that waits for a deferred approval. It is plain JSON, and raw: no guard has masked it. */
export interface DeferredCall {
  readonly version: number;
  readonly sessionKey: string;
  readonly requestedAt: number;
  readonly expiresAt: number;
  /** The agent's own, which a store keeps as it is. */
  readonly state: unknown;
}

export interface SessionInfo {
  readonly sessionKey: string;
  /** When it was last written to, in milliseconds since 1970. */
  readonly updatedAt: number;
}

/** Narrows a listing to one user or tenant. */
export interface KeyFilter {
  /**
   * Only sessions whose key starts with this text. End it with your keys' separator: `ada:` finds `ada:1`, where `ada`
   * would find `adam:1` too.
   */
  readonly prefix?: string;
}

export interface SessionQuery extends KeyFilter {
  /** The `next` of the page before. */
  readonly after?: string;
  /** Default 100, and at most 1,000. */
  readonly limit?: number;
  /** Only sessions whose header names this `parent`. */
  readonly parent?: string;
}

export interface SessionPage {
  readonly sessions: readonly SessionInfo[];
  /** Absent on the last page. */
  readonly next?: string;
}

export interface ReadOptions {
  /** The store may leave out what a summary stands for: all that `liveEntries` does. */
  readonly live?: boolean;
}

/** A transcript that is locked for one turn. */
export interface OpenSession {
  /** What was stored when it was opened. */
  readonly entries: readonly Entry[];
  /** Where it is, if that is a file. */
  readonly file?: string;
  /** Entries land whole and in call order. Once this settles, the entry survives the death of the process. */
  append(entry: Entry): Awaitable<void>;
  /** Sets the transcript aside, erases the deferred calls, and starts anew. Gives the archive's file, if it is one. */
  archive(): Awaitable<string | undefined>;
  /** The session's deferred calls when it was opened, oldest first. */
  readonly deferred?: readonly DeferredCall[];
  /** Replaces them, all or none. Once this settles the new ones survive the process, and the old ones are erased. */
  setDeferred?(calls: readonly DeferredCall[]): Awaitable<void>;
  /** Deletes the transcript, its archives and its deferred calls. Nothing is appended after it. */
  forget?(): Awaitable<void>;
  /** Makes all appends durable and ends the lock. It is called exactly once. */
  release(): Awaitable<void>;
}

/**
 * Where transcripts are kept. Any string is a valid key. Give every entry back with all its fields, whatever its
 * `type`. A feature that needs an optional method fails with an error that names it.
 *
 * After a failed write the turn fails and writes no more, so what is stored is always a prefix of the true transcript.
 */
export interface Store {
  /** It loses everything when the process ends, so no turn can be resumed from it. */
  readonly volatile?: true;
  /** Several processes take turns on its sessions, so what one keeps in memory is of no use to the next. */
  readonly shared?: true;
  /** Waits until nobody else holds the session, or `signal` aborts. */
  open(
    sessionKey: string,
    holder: { readonly signal: AbortSignal; readonly runId: string } & ReadOptions,
  ): Awaitable<OpenSession>;
  /** Reads without holding. A session that was never written is empty. */
  read(sessionKey: string, options?: ReadOptions): Awaitable<readonly Entry[]>;
  /**
   * Sessions that have a transcript, in an order that writing does not change. Here and in `deferred`, heeding `prefix`
   * only saves time: the agent leaves out what does not fit it.
   */
  list?(query: SessionQuery & { readonly limit: number }): Awaitable<SessionPage>;
  /** Reads without holding: the deferred calls of one session, or of all. Oldest first. */
  deferred?(sessionKey?: string, filter?: KeyFilter): Awaitable<readonly DeferredCall[]>;
}
