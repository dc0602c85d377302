// All that the gateway needs of a chat platform. The rules of who is heard, and of how replies go out, are not in here.
import type { Quote } from '../../messages/inbound.js';

/** A chat, and a thread in it. */
export interface ChatPlace {
  readonly chat: string;
  readonly thread?: string;
}

export interface ChatAttachment {
  readonly name?: string;
  readonly mimeType?: string;
  readonly bytes?: number;
  /** Called only for a message that is heard. */
  download(signal: AbortSignal): Promise<Response>;
}

/** What somebody wrote. */
export interface ChatMessage extends ChatPlace {
  /** Unique in its chat, and the same when the platform delivers it again. */
  readonly id: string;
  readonly sender: { readonly id: string; readonly name?: string; readonly isBot?: boolean };
  /** Only what the sender typed, without the bot's mention. It is trusted, and an owner's may be a command. */
  readonly text: string;
  /** All other words that came with it, such as a forward or the message that it replies to. */
  readonly quoted?: readonly Quote[];
  /** A sentence for each part that the channel could not read, in fixed words. The sender and the model get them. */
  readonly leftOut?: readonly string[];
  /** In milliseconds since 1970, by the platform's clock. A channel with a `history` must give it. */
  readonly sentAt?: number;
  readonly isGroup: boolean;
  readonly mentionsBot: boolean;
  readonly attachments?: readonly ChatAttachment[];
}

export interface ChatButton {
  readonly label: string;
  /** At most 64 bytes. */
  readonly data: string;
}

/** Somebody's press of a button on the message `id`. */
export interface ChatPress extends ChatPlace {
  readonly id: string;
  readonly senderId: string;
  readonly data: string;
}

/** Where a channel hands in what it hears. */
export interface ChatReceiver {
  /**
   * Resolves once the message is stored or found to be none of ours. Acknowledge it to the platform only then.
   * It waits out a full or failing inbox, and rejects if the listening ends first.
   */
  message(message: ChatMessage): Promise<void>;
  /** Gives a few words for the one who pressed, if the press had no effect. It never rejects. */
  press(press: ChatPress): Promise<string | undefined>;
  /** Has the channel's `history` read. Call it once connected, and whenever messages may have been missed. */
  catchUp(): void;
}

/** How to read what was written while nobody listened, on a platform that does not deliver that later. */
export interface ChatHistory {
  /** The chats that may have a message after this time. Those heard before, and those of people in the config, are read anyway. */
  chats(after: number, signal: AbortSignal): AsyncIterable<string>;
  /** A chat's messages after this time, oldest first, with those in its threads. */
  messages(chat: string, after: number, signal: AbortSignal): AsyncIterable<ChatMessage>;
}

/**
 * A chat platform. A call that rejects is tried again, after the error's `retryAfterMs` if it has one, unless the
 * error has `passing: false`. Errors are logged, so they must hold no token.
 */
export interface Channel {
  /** The longest text of one message, at least 20. */
  readonly maxChars: number;
  /** How much of `maxChars` a text takes once it is escaped. Default: its length. */
  sizeOf?(text: string): number;
  /** The least time between two writes to a chat. */
  pauseMs(chat: string): number;
  /** The least time between two writes of unfinished text, over all chats. */
  readonly draftPauseMs?: number;
  /** Checks the credentials. It is called on every gateway, and again before each `listen`. */
  connect(): Promise<void>;
  /** Hands in what arrives until the signal aborts. If it ends before that, it is called again after a pause. */
  listen(receiver: ChatReceiver, signal: AbortSignal): Promise<void>;
  readonly history?: ChatHistory;
  /** Shows the text, pinging nobody, and gives the message's id. Pass each press of a button to `receiver.press`. */
  send(place: ChatPlace, text: string, buttons?: readonly ChatButton[]): Promise<string>;
  /** Replaces a message's text, and removes its buttons. */
  edit(place: ChatPlace, id: string, text: string): Promise<void>;
  remove(place: ChatPlace, id: string): Promise<void>;
  /** Shows for some seconds that a reply is on its way. */
  typing?(place: ChatPlace): Promise<void>;
  /** The id of the private chat with a person. Default: that person's id. */
  chatWith?(userId: string): Promise<string>;
  /** The id that a chat's messages arrive with, if `send` has found that the platform changed it. */
  currentId?(chat: string): string;
}
