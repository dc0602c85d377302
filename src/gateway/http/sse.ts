import { interval, map, merge, takeUntil, last, type Observable, type Subscription } from 'rxjs';
import type { Progress } from '../queue/jobs.js';

/** Keeps a proxy from closing the connection while a tool runs. */
const KEEP_ALIVE_MS = 15_000;

const encoder = new TextEncoder();

const frame = (type: string, data: object): string => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;

/** Each field is picked by name: a hook's reason or a tool's arguments may quote text that no guard has passed. */
function framer(runId: string): (progress: Progress) => string {
  const unended = new Set<string>();
  const discard = (): string => {
    const frames = [...unended].map((messageId) => frame('reply_end', { messageId, delivered: false }));
    unended.clear();
    return frames.join('');
  };
  return (progress) => {
    switch (progress.type) {
      case 'reply_delta':
        unended.add(progress.messageId);
        return frame('reply_delta', { messageId: progress.messageId, text: progress.text });
      case 'reply_end':
        unended.delete(progress.messageId);
        return frame('reply_end', {
          messageId: progress.messageId,
          kind: progress.kind,
          delivered: progress.delivered,
        });
      case 'approval':
        return frame('approval', { id: progress.id, toolName: progress.toolName });
      // A second start is a resume on another gateway, which writes its message from the beginning.
      case 'run_start':
        return discard();
      case 'run_end': {
        const { status, code, content, stopReason } = progress.ending;
        return frame('done', { runId, status, code, content, stopReason });
      }
      case 'left':
        return discard() + frame('done', { runId, status: 'queued' });
    }
  };
}

/** A run as server-sent events. `progress$` must replay. A reader that goes away calls `onCancel`. */
export function eventStream(runId: string, progress$: Observable<Progress>, onCancel: () => void): Response {
  const alive$ = interval(KEEP_ALIVE_MS).pipe(
    map(() => ':\n\n'),
    takeUntil(progress$.pipe(last())),
  );
  let subscription: Subscription;
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const write = (text: string): void => void (text && controller.enqueue(encoder.encode(text)));
      write(frame('accepted', { runId }));
      subscription = merge(progress$.pipe(map(framer(runId))), alive$).subscribe({
        next: write,
        complete: () => controller.close(),
      });
    },
    cancel() {
      subscription.unsubscribe();
      onCancel();
    },
  });
  const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };
  return new Response(body, { headers });
}
