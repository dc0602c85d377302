import type { Subscriber } from 'rxjs';
import type { Chunk } from '../messages/model.js';

/** Says only that the model is still at work, which the agent would otherwise take for silence. */
export const SIGN_OF_LIFE: Chunk = Object.freeze({ type: 'text', text: '' });
const STILL_THINKING: Chunk = Object.freeze({ type: 'thinking', text: '' });

const PING = /^:|"type": ?"(ping|keepalive)"/m;

/** A call's signal is the one thing that the SDK hands on to `fetch` as it is. */
const listeners = new WeakMap<AbortSignal, () => void>();

/**
 * Wraps `fetch` so that the pings which the AI SDK hides count as signs of life: comment lines, such as OpenRouter's,
 * and OpenAI's before its first output. Anthropic's are seen without it.
 *
 * @example
 * fromLanguageModel(createOpenAI({ apiKey, fetch: fetchWithPings() })('gpt-5'));
 */
export function fetchWithPings(inner?: typeof fetch): typeof fetch {
  return async (input, init) => {
    const response = await (inner ?? fetch)(input, init);
    const onPing = init?.signal && listeners.get(init.signal);
    if (!onPing || !response.ok || !response.body) return response;
    const decoder = new TextDecoder();
    const watch = new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, controller) {
        if (PING.test(decoder.decode(bytes))) onPing();
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(watch), response);
  };
}

/** The way out for one call's chunks, through all its retries. It adds the pings that `fetchWithPings` sees. */
export class Outlet {
  /** More than signs of life has gone out, and cannot be taken back. */
  heard = false;
  private thinking = false;

  constructor(
    signal: AbortSignal,
    private readonly subscriber: Subscriber<Chunk>,
  ) {
    listeners.set(signal, () => this.pass(SIGN_OF_LIFE));
    subscriber.add(() => listeners.delete(signal));
  }

  pass(chunk: Chunk): void {
    // A text chunk would end the thinking block, and part the start of its text from its signature.
    if (chunk === SIGN_OF_LIFE) return this.subscriber.next(this.thinking ? STILL_THINKING : chunk);
    this.heard = true;
    this.thinking = chunk.type === 'thinking' && !chunk.providerMetadata;
    this.subscriber.next(chunk);
  }
}
