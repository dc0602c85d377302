import type { LanguageModelV3StreamPart } from '@ai-sdk/provider';
import type { ReplySize } from '../../messages/reply-size.js';

/** They are the envelope, or repeat what other parts say. */
const UNCOUNTED = new Set(['raw', 'ping', 'stream-start', 'response-metadata', 'finish', 'error']);
const ATTACHED = new Set(['file', 'reasoning-file', 'tool-result']);

/** Counts a provider's parts as they come, since the SDK gathers a call's arguments for as long as they go on. */
export class PartsSize {
  /** By a call's id: how much of its arguments has been counted. */
  private readonly streamed = new Map<string, number>();

  constructor(
    private readonly written: ReplySize,
    /** For files, and the results of the provider's own tools. Left out where those are dropped. */
    private readonly attached?: ReplySize,
  ) {}

  add(part: LanguageModelV3StreamPart): void {
    const { written, streamed } = this;
    switch (part.type) {
      case 'text-delta':
      case 'reasoning-delta':
        // Some providers repeat the block's metadata with every word.
        return part.delta ? written.add(part.delta.length) : written.addData(part.providerMetadata ?? null);
      case 'tool-input-delta':
        streamed.set(part.id, (streamed.get(part.id) ?? 0) + part.delta.length);
        return written.add(part.delta.length || 1);
      case 'tool-call': {
        const counted = streamed.get(part.toolCallId) ?? 0;
        streamed.delete(part.toolCallId);
        written.add(-counted);
        return written.addData(part);
      }
      default:
        if (ATTACHED.has(part.type)) this.attach(part);
        else if (!UNCOUNTED.has(part.type)) written.addData(part);
    }
  }

  private attach(part: object): void {
    const { data } = part as { data?: { data?: unknown } };
    // Version 7 wraps a file's data. Bytes count as the base64 that they become.
    const bytes = data instanceof Uint8Array ? data : data?.data;
    if (bytes instanceof Uint8Array) this.attached?.add(Math.ceil(bytes.length / 3) * 4);
    this.attached?.addData(part);
  }
}
