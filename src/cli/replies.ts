import type { Delivery } from '../guard/outbound/deliver.js';
import type { AgentEvent } from '../guard/turn/events.js';
import type { Screen } from './screen.js';

/** Prints a session's outbound messages: each once, and never one inside another. */
export class Replies {
  /** The turn whose model is writing now. */
  private writing?: string;
  private streamed?: { readonly messageId: string; length: number };
  private readonly waiting: Delivery[] = [];

  /** Without `live`, nothing is printed until it is delivered, so stdout never holds what was then discarded. */
  constructor(
    private readonly screen: Screen,
    private readonly sessionKey: string,
    private readonly live: boolean,
  ) {}

  hear(event: AgentEvent): void {
    if (!this.live || event.sessionKey !== this.sessionKey) return;
    if (event.type === 'model_start') this.writing = event.runId;
    if (event.type === 'model_end') this.writing = undefined;
    if (event.type === 'reply_delta') this.stream(event);
    if (event.type !== 'reply_end' || event.messageId !== this.streamed?.messageId) return;
    this.streamed = undefined;
    this.screen.endReply();
    if (!event.delivered) this.screen.note(`(The text above is discarded: ${event.reason ?? 'it was not sent'})`);
    for (const message of this.waiting.splice(0)) this.deliver(message);
  }

  deliver(message: Delivery): void {
    const { screen, streamed } = this;
    const { content, payload, sessionKey, messageId } = message;
    if (streamed && streamed.messageId !== messageId) return void this.waiting.push(message);
    const media = new Set([payload.mediaUrl ?? [], payload.mediaUrls ?? []].flat());
    const text = [content || [], ...media].flat().join('\n');
    if (sessionKey !== this.sessionKey) return screen.note(`[${sessionKey}] ${text}`);
    if (!streamed && !this.isReply(message)) return screen.note(text, 'reset');
    screen.reply(text.slice(streamed?.length));
    screen.endReply();
  }

  /** A background subagent's result comes as a notice, and is as much an answer as the turn's own. */
  private isReply({ kind, childRunId, payload }: Delivery): boolean {
    if (kind === 'notice') return childRunId !== undefined && !payload.isError;
    return kind === 'final' || this.live;
  }

  /** Only the model's own text is streamed. Any other message comes whole, and is printed on delivery. */
  private stream({ runId, childRunId, messageId, text }: AgentEvent<'reply_delta'>): void {
    if (runId === this.writing && !childRunId) this.streamed ??= { messageId, length: 0 };
    if (this.streamed?.messageId !== messageId) return;
    this.streamed.length += text.length;
    this.screen.reply(text);
  }
}
