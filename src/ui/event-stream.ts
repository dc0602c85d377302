import { frame, serverSentEvents } from '../http/server-sent-events.js';
import type { Reader } from './feed.js';
import type { Update } from './updates.js';

/** Puts one response into a protocol's words. */
export interface Encoder {
  readonly headers?: Readonly<Record<string, string>>;
  /** What follows the last event. */
  readonly trailer?: string;
  start(): readonly object[];
  encode(update: Update): readonly object[];
}

const frames = (events: readonly object[]): string => events.map((event) => frame(event)).join('');

/** A turn as server-sent events. If the client leaves, the turn goes on. */
export const eventStream = (reader: Reader, encoder: Encoder): Response =>
  serverSentEvents({
    headers: encoder.headers,
    first: frames(encoder.start()),
    changed$: reader.changed$,
    take() {
      const updates = reader.take();
      const text = frames(updates.flatMap((update) => encoder.encode(update)));
      const last = updates.some(({ type }) => type === 'pause' || type === 'end');
      return { text: last ? text + (encoder.trailer ?? '') : text, last };
    },
  });
