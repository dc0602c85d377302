import { map, Subject, type Observable } from 'rxjs';
import { frame, serverSentEvents } from '../../http/server-sent-events.js';
import type { Progress } from '../queue/jobs.js';

const event = (type: string, data: object): string => frame({ type, ...data }, type);

/** Each field is picked by name: a hook's reason or a tool's arguments may quote text that no guard has passed. */
function framer(runId: string): (progress: Progress) => string {
  const unended = new Set<string>();
  const discard = (): string => {
    const frames = [...unended].map((messageId) => event('reply_end', { messageId, delivered: false }));
    unended.clear();
    return frames.join('');
  };
  return (progress) => {
    switch (progress.type) {
      case 'reply_delta':
        unended.add(progress.messageId);
        return event('reply_delta', { messageId: progress.messageId, text: progress.text });
      case 'reply_end':
        unended.delete(progress.messageId);
        return event('reply_end', {
          messageId: progress.messageId,
          kind: progress.kind,
          delivered: progress.delivered,
        });
      case 'approval':
        return event('approval', { id: progress.id, toolName: progress.toolName });
      // A second start is a resume on another gateway, which writes its message from the beginning.
      case 'run_start':
        return discard();
      case 'run_end': {
        const { status, code, content, stopReason } = progress.ending;
        return event('done', { runId, status, code, content, stopReason });
      }
      case 'left':
        return discard() + event('done', { runId, status: 'queued' });
    }
  };
}

/** A run as server-sent events. `progress$` must replay. A reader that goes away calls `onCancel`. */
export function eventStream(runId: string, progress$: Observable<Progress>, onCancel: () => void): Response {
  const changed$ = new Subject<void>();
  let unread = '';
  const subscription = progress$.pipe(map(framer(runId))).subscribe({
    next: (text) => ((unread += text), changed$.next()),
    complete: () => changed$.next(),
  });
  return serverSentEvents({
    first: event('accepted', { runId }),
    changed$,
    take() {
      const text = unread;
      unread = '';
      return { text, last: subscription.closed };
    },
    onCancel() {
      subscription.unsubscribe();
      onCancel();
    },
  });
}
