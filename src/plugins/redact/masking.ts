// What the model and the transcript get: text, data and messages with placeholders.
import { decodeText } from '../../http/decode-text.js';
import { textOfFile } from '../../http/text-file.js';
import { mapText, textOf, type AgentMessage } from '../../messages/messages.js';
import type { Finder } from './pieces.js';
import { BARE, isPlaceholder } from './placeholder.js';
import { stillJson } from './quoting.js';
import { isSecretEntry } from './shipped/assignments.js';
import type { Vault } from './vault.js';

/** For one session. Outside any, there is nowhere to keep a value, and it gets the bare mark. */
export class Masking {
  constructor(
    private readonly finder: Finder,
    private readonly findsSecrets: boolean,
    private readonly vault: Vault | undefined,
  ) {}

  readonly text = (text: string): string => {
    const pieces = this.finder.piecesOf(text);
    const masked = this.vault?.mask(pieces) ?? pieces.map((one) => (typeof one === 'string' ? one : BARE)).join('');
    if (masked !== text) this.finder.noteClean(masked);
    return masked;
  };

  /** A secret may be known only by its key. A card may be a JSON number, and one that matches becomes text. */
  data(value: unknown, name = ''): unknown {
    if (typeof value === 'string') {
      const isSecret = this.findsSecrets && !isPlaceholder(value) && isSecretEntry(name, value);
      return isSecret
        ? (this.vault?.placeholderFor({ text: value, kind: 'secrets', depth: 0 }) ?? BARE)
        : this.text(value);
    }
    if (typeof value === 'number') return this.text(String(value)) === String(value) ? value : this.text(String(value));
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.data(item));
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.text(key), this.data(item, key)]));
  }

  message<Message extends AgentMessage>(message: Message): Message {
    const mask = message.role === 'toolResult' ? (text: string) => stillJson(text, this.text(text)) : this.text;
    return mapText(this.withData(this.withJoinedText(message)), mask);
  }

  /** What `mapText` would miss, as it sees each string alone and passes files over. */
  private withData<Message extends AgentMessage>(message: Message): Message {
    if (message.role === 'compactionSummary' || typeof message.content === 'string') return message;
    const content = message.content.map((block) => {
      if (block.type === 'toolCall') return { ...block, arguments: this.data(block.arguments) };
      // A model reads a text file. One that has a match becomes its text.
      const text = block.type === 'file' ? textOfFile(block, decodeText) : undefined;
      return text === undefined || this.text(text) === text ? block : { type: 'text', text };
    });
    return { ...message, content, ...('details' in message && { details: this.data(message.details) }) };
  }

  /** A model's text blocks are one stream, and a match may run from one into the next. */
  private withJoinedText<Message extends AgentMessage>(message: Message): Message {
    if (message.role !== 'assistant') return message;
    const texts = message.content.filter((block) => block.type === 'text');
    const found = (text: string): string[] =>
      this.finder.piecesOf(text).flatMap((piece) => (typeof piece === 'string' ? [] : piece.text));
    if (texts.length < 2 || String(found(textOf(message))) === String(texts.flatMap(({ text }) => found(text))))
      return message;
    const content = message.content.map((block) =>
      block.type === 'text' ? { ...block, text: block === texts[0] ? textOf(message) : '' } : block,
    );
    return { ...message, content };
  }
}
