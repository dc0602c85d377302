import { firstValueFrom, map, merge, Subject, timer, type Observable } from 'rxjs';

/** Keeps a proxy from closing the connection while a tool runs. */
const KEEP_ALIVE_MS = 15_000;
const HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };

const utf8 = new TextEncoder();

/** One event. JSON holds no line break, so no text in `data` can end it early. */
export const frame = (data: object, name?: string): string =>
  `${name ? `event: ${name}\n` : ''}data: ${JSON.stringify(data)}\n\n`;

export interface Feed {
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** The frames that the response opens with. */
  readonly first: string;
  /** Emits when there may be more to take. */
  readonly changed$: Observable<unknown>;
  /** The frames since the last call, and whether they end the response. */
  take(): { readonly text: string; readonly last: boolean };
  /** The client has gone away. */
  onCancel?(): void;
}

/** A response of server-sent events, which are taken from `feed` only as the client reads them. */
export function serverSentEvents(feed: Feed): Response {
  const left$ = new Subject<void>();
  const isQuiet$ = merge(
    merge(feed.changed$, left$).pipe(map(() => false)),
    timer(KEEP_ALIVE_MS).pipe(map(() => true)),
  );
  let left = false;
  const source: UnderlyingDefaultSource<Uint8Array> = {
    start: (body) => body.enqueue(utf8.encode(feed.first)),
    async pull(body) {
      for (let quiet = false; !left; quiet = await firstValueFrom(isQuiet$)) {
        const { text, last } = feed.take();
        if (text || quiet) body.enqueue(utf8.encode(text || ':\n\n'));
        if (last) body.close();
        if (text || quiet || last) return;
      }
    },
    cancel() {
      left = true;
      left$.next();
      feed.onCancel?.();
    },
  };
  return new Response(new ReadableStream(source, { highWaterMark: 0 }), { headers: { ...HEADERS, ...feed.headers } });
}
