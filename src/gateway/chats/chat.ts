import { defer, endWith, mergeMap, tap, type Observable } from 'rxjs';
import type { Logger } from '../../../operators/types.js';
import type { Delivery } from '../../guard/outbound/deliver.js';
import type { Route } from '../../hooks/events.js';
import type { ChatConfig } from './channels/config.js';
import { Refusal, retrying } from './channels/refusal.js';
import type { Channel, ChatPlace } from './channel.js';
import { ShownText } from './shown-text.js';
import { Writer } from './writer.js';

/** Deliveries that failed halfway and are remembered. An older one starts over. */
const MOST_UNFINISHED = 1000;

/** The person that a `to` names, if it names no chat. */
export const personIn = (to: string | number = ''): string | undefined => /^user:(.*)/s.exec(String(to))?.[1];

export const placeIn = (chat: string, threadId: Route['threadId']): ChatPlace => ({
  chat,
  thread: threadId?.toString(),
});

/** One entry of `channels` that people talk to: its rules, and the way out to it. */
export class Chat {
  readonly writer: Writer;
  /** By message id. The next try goes on where the last one stopped, or a long reply would never get to its end. */
  private readonly unfinished = new Map<string, { readonly runId: string; readonly shown: ShownText }>();

  constructor(
    readonly name: string,
    /** A reload replaces it. */
    public config: ChatConfig,
    readonly channel: Channel,
    logger: Logger,
  ) {
    this.writer = new Writer(name, channel, logger);
  }

  hears(senderId: string): boolean {
    return this.config.allowFrom?.some((id) => id === '*' || String(id) === senderId) ?? false;
  }

  isOwner(senderId: string | undefined): boolean {
    return this.config.owners?.some((id) => String(id) === senderId) ?? false;
  }

  /** The people whom the config names, and who are heard. */
  get people(): string[] {
    const { allowFrom = [], owners = [], to } = this.config;
    const named = [...owners, personIn(to) ?? [], ...allowFrom].flat().map(String);
    return [...new Set(named)].filter((id) => id !== '*' && this.hears(id));
  }

  /** The first owner's private chat, as a `to`. */
  get toOwner(): string | undefined {
    const [owner] = this.config.owners ?? [];
    return owner === undefined ? undefined : `user:${owner}`;
  }

  /** Cold: emits the place that a `to` names, or else the channel's own. */
  placeOf({ to = this.config.to?.toString() ?? this.toOwner, threadId }: Route, brief = false): Observable<ChatPlace> {
    return defer(async () => {
      if (to === undefined) throw new Refusal(`The message names no chat. Set channels.${this.name}.to`, false);
      const person = personIn(to);
      const chat = person === undefined ? to.replace(/^channel:/, '') : await this.writer.chatWith(person);
      return placeIn(chat, threadId);
    }).pipe(retrying(brief));
  }

  /** Cold: emits once the chat shows all of the message. A `draft` is what has been shown of it while it streamed. */
  deliver(message: Delivery, route: Route, mayWait: boolean, draft?: ShownText): Observable<ShownText> {
    const { runId, messageId } = message;
    const key = `${runId} ${messageId}`;
    if (draft && !this.unfinished.has(key)) this.unfinished.set(key, { runId, shown: draft });
    else if (draft) this.withdraw(draft);
    return this.placeOf(route, mayWait).pipe(
      mergeMap((place) => {
        let { shown } = this.unfinished.get(key) ?? {};
        if (shown?.place.chat !== place.chat || shown.place.thread !== place.thread) {
          if (shown) this.withdraw(shown);
          shown = new ShownText(this.writer, place);
        }
        this.unfinished.set(key, { runId, shown });
        const [oldest = key] = this.unfinished.keys();
        if (this.unfinished.size > MOST_UNFINISHED) this.unfinished.delete(oldest);
        return shown.showMessage(message, mayWait).pipe(endWith(shown));
      }),
      tap({ complete: () => this.unfinished.delete(key) }),
    );
  }

  /** Removes what a run has left half delivered. */
  giveUp(runId: string): void {
    for (const [key, left] of this.unfinished) {
      if (left.runId === runId && this.unfinished.delete(key)) this.withdraw(left.shown);
    }
  }

  withdraw(shown: ShownText): void {
    void this.writer.attempt('Withdrawn text could not be removed', shown.show(''));
  }

  /** For the gateway's own fixed words, which pass no hook. */
  say(place: ChatPlace, text: string, onEnd?: () => void): void {
    void this.writer.attempt('A notice was not sent', new ShownText(this.writer, place).show(text, true)).then(onEnd);
  }
}
