import type { Chunk } from '../../messages/model.js';

const OPENINGS = ['<think>', '<thinking>'];

/** How many of the last characters of `text` could be the start of `tag`. */
function overlap(text: string, tag: string): number {
  let length = Math.min(text.length, tag.length - 1);
  while (length > 0 && !text.endsWith(tag.slice(0, length))) length--;
  return length;
}

/** Turns a `<think>` block at the start of a model's text into thinking, however the chunks cut it. */
export class ThinkBlock {
  /** `after` skips the blank lines that follow the block. */
  private state: 'before' | 'inside' | 'after' | 'text' = 'before';
  private closing = '';
  private held = '';
  /** White space that came first. It is kept apart, or each further piece would be a search through all of it. */
  private blank = '';

  constructor(private readonly pass: (chunk: Chunk) => void) {}

  add(chunk: Chunk): void {
    if (this.state === 'text') return this.pass(chunk);
    if (chunk.type !== 'text' || typeof chunk.text !== 'string') {
      if (chunk.type !== 'thinking') this.flush();
      return this.pass(chunk);
    }
    if (this.state === 'before' && !this.held && !chunk.providerMetadata && chunk.text.trim() === '') {
      return void (this.blank += chunk.text);
    }
    this.held += chunk.text;
    if (this.state === 'before') this.open();
    if (this.state === 'inside') this.think();
    if (this.state === 'after' && (this.held = this.held.trimStart())) this.state = 'text';
    // A chunk with metadata ends its block, so nothing can be held past it.
    if (this.state === 'text' || (chunk.providerMetadata && this.state === 'before')) {
      this.state = 'text';
      this.pass({ ...chunk, text: this.take() });
    }
  }

  private open(): void {
    const start = this.held.trimStart();
    const opening = OPENINGS.find((tag) => start.startsWith(tag));
    if (opening) {
      this.state = 'inside';
      this.blank = '';
      this.closing = opening.replace('<', '</');
      this.held = start.slice(opening.length);
    } else if (!OPENINGS.some((tag) => tag.startsWith(start))) {
      this.state = 'text';
    }
  }

  private think(): void {
    const { held, closing } = this;
    const end = held.indexOf(closing);
    const thought = end < 0 ? held.length - overlap(held, closing) : end;
    if (thought > 0) this.pass({ type: 'thinking', text: held.slice(0, thought) });
    this.held = held.slice(end < 0 ? thought : end + closing.length);
    if (end >= 0) this.state = 'after';
  }

  private flush(): void {
    const type = this.state === 'inside' ? 'thinking' : 'text';
    if (this.blank || this.held) this.pass({ type, text: this.take() });
  }

  private take(): string {
    const text = this.blank + this.held;
    this.blank = this.held = '';
    return text;
  }
}
