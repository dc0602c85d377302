import { connect, filter, groupBy, ignoreElements, map, merge, mergeMap, tap } from 'rxjs';
import type { MonoTypeOperatorFunction, Observable } from 'rxjs';
import { Dispatch } from '../../../operators/dispatch.js';
import type { Stations } from '../../hooks/engine.js';
import type { Listener } from '../../hooks/listener.js';
import type { Chunk } from '../model/types.js';
import type { Run } from '../run.js';
import { twinOf } from './twins.js';

/** The handlers that have to see a whole text before any of it is shown. */
export const holdersIn = ({ before_agent_finalize, reply_payload_sending, message_sending }: Stations): Listener[] => [
  ...before_agent_finalize.listeners,
  ...reply_payload_sending.listeners,
  ...message_sending.listeners.filter(({ stream }) => !stream),
];

/** An id whose text was shown and discarded is never used again. */
export function unusedId(run: Run, messageId: string): string {
  let unused = messageId;
  for (let attempt = 2; run.discarded?.has(unused); attempt++) unused = `${messageId}.${attempt}`;
  return unused;
}

const endsInHighSurrogate = (text: string): boolean => (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;

/** The text of one model call, shown as it comes if no handler needs the whole of it first. */
export class LiveReply {
  /** `live` until something else is decided; after `held` or `cancelled`, nothing more is shown. */
  state: 'live' | 'held' | 'cancelled';
  reason?: string;
  raw = '';
  shown = '';
  private half = '';
  private open = false;
  private readonly twins: readonly Listener[];

  constructor(
    private readonly run: Run,
    readonly messageId: string,
  ) {
    this.twins = run.runtime.at.message_sending.listeners;
    this.state = holdersIn(run.runtime.at).length > 0 ? 'held' : 'live';
  }

  /** Whether what was shown has passed the very handlers that are registered now. */
  get current(): boolean {
    const { message_sending, reply_payload_sending, before_agent_finalize } = this.run.runtime.at;
    return message_sending.listeners === this.twins && reply_payload_sending.idle && before_agent_finalize.idle;
  }

  /** Passes the chunks on unchanged, and completes only when the twins have. */
  show(): MonoTypeOperatorFunction<Chunk> {
    if (this.state === 'held' || this.twins.length === 0) {
      return tap({ next: (chunk) => this.hear(chunk) && this.emit(chunk.text), complete: () => this.flush() });
    }
    return connect((chunks$) => {
      const shown$ = chunks$.pipe(
        filter((chunk) => this.hear(chunk)),
        map(({ text }) => text),
        // One group, opened by the first text: a call that only asks for tools has no message for a twin to see.
        groupBy(() => this),
        mergeMap((text$) => this.throughTwins(text$)),
        tap({ next: (text) => this.emit(text), complete: () => this.flush() }),
      );
      // The plain branch comes first, so that a model's failure ends both before a twin can flush what it holds.
      return merge(chunks$, shown$.pipe(ignoreElements()));
    });
  }

  /** Tells whoever was shown text, or was told of its hold, to discard it. */
  discard(reason: string): void {
    if (this.state === 'live') this.state = 'held';
    if (!this.open) return;
    this.open = false;
    (this.run.discarded ??= new Set()).add(this.messageId);
    this.run.emit('reply_end', { messageId: this.messageId, delivered: false, reason });
  }

  private throughTwins(text$: Observable<string>): Observable<string> {
    const { ctx, route, runtime } = this.run;
    const dispatch = new Dispatch(runtime.at.message_sending.policy, ctx);
    const cancel = (reason: string): void => {
      if (this.state !== 'live') return;
      this.state = 'cancelled';
      this.reason = reason;
    };
    return this.twins.reduce((input$, twin) => input$.pipe(twinOf(twin, dispatch, route.to, cancel)), text$);
  }

  /** Notes a chunk, and says whether it is text that may flow on. */
  private hear(chunk: Chunk): chunk is Chunk & { text: string } {
    if (chunk.type !== 'text' || chunk.text === '') return false;
    if (this.state === 'live' && !this.current) this.discard('The outbound handlers changed');
    if (this.state === 'held' && this.raw === '') {
      const by = holdersIn(this.run.runtime.at).map(({ hook, pluginId }) => ({ hook, pluginId }));
      this.open = true;
      this.run.emit('reply_held', { messageId: this.messageId, by });
    }
    this.raw += chunk.text;
    return this.state === 'live';
  }

  private emit(next: string, last = false): void {
    if (this.state !== 'live') return;
    let text = this.half + next;
    this.half = '';
    if (!last && endsInHighSurrogate(text)) [text, this.half] = [text.slice(0, -1), text.slice(-1)];
    if (text === '') return;
    this.shown += text;
    this.open = true;
    this.run.emit('reply_delta', { messageId: this.messageId, text });
  }

  private flush(): void {
    this.emit('', true);
  }
}
