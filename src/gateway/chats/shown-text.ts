import { defer, ignoreElements, repeat, takeWhile, type Observable } from 'rxjs';
import { Lock } from '../../async/lock.js';
import { pieces } from './channels/formats.js';
import { retrying, termsOf } from './channels/refusal.js';
import type { ChatButton, ChatPlace } from './channel.js';
import type { Writer } from './writer.js';

interface Part {
  readonly id: string;
  readonly text: string;
}

/** A text in a chat, as one message or several. Each write brings the chat a step nearer to `text` as it is by then. */
export class ShownText {
  /** For the messages that are yet to be sent. */
  buttons?: readonly ChatButton[];
  private readonly parts: Part[] = [];
  /** Messages that are to go. */
  private readonly stale = new Set<string>();
  private readonly steps = new Lock();

  constructor(
    private readonly writer: Writer,
    readonly place: ChatPlace,
    public text = '',
  ) {}

  /** Makes one write. Gives false if none was needed. */
  step(): Promise<boolean> {
    // After the last step, whose message may be one to remove.
    return this.steps.run(async () => {
      if (!this.nextWrite()) return false;
      await this.writer.write(this.place.chat, () => this.nextWrite()?.());
      return true;
    });
  }

  /** Sets the text. What it gives is cold, and completes once the chat shows it. With `brief`, a write is tried only a few times. */
  show(text: string, brief = false): Observable<never> {
    this.text = text;
    return defer(() => this.step()).pipe(retrying(brief), repeat(), takeWhile(Boolean), ignoreElements());
  }

  get isBehind(): boolean {
    return this.nextWrite() !== undefined;
  }

  private nextWrite(): (() => Promise<void>) | undefined {
    const wanted = pieces(this.text, this.writer.maxChars, this.writer.sizeOf);
    this.discardFrom(wanted.length);
    const [stale] = this.stale;
    if (stale !== undefined) return () => this.remove(stale);
    const index = wanted.findIndex((text, at) => text !== this.parts[at]?.text);
    const text = wanted[index];
    return text === undefined ? undefined : () => this.put(index, text);
  }

  private async put(index: number, text: string): Promise<void> {
    const { channel } = this.writer;
    const { id } = this.parts[index] ?? {};
    if (id === undefined) {
      this.parts[index] = { id: await channel.send(this.place, text, this.buttons), text };
      return;
    }
    try {
      await channel.edit(this.place, id, text);
      if (this.parts[index]?.id === id) this.parts[index] = { id, text };
    } catch (error) {
      if (termsOf(error).passing) throw error;
      // Somebody may have deleted it. The text is sent anew from here.
      this.discardFrom(index);
    }
  }

  private async remove(id: string): Promise<void> {
    try {
      await this.writer.channel.remove(this.place, id);
    } catch (error) {
      if (termsOf(error).passing) throw error;
      this.writer.warn('A message could not be removed', error);
    }
    this.stale.delete(id);
  }

  private discardFrom(index: number): void {
    for (const { id } of this.parts.splice(index)) this.stale.add(id);
  }
}
