import { catchError, defer, EMPTY, map, mergeMap, of, type Observable } from 'rxjs';
import { messageOf } from '../../../operators/errors.js';
import { within } from '../../../operators/wait.js';
import { frozenCopy } from '../../hooks/copy.js';
import type { MessageSendingEvent, OutboundKind } from '../../hooks/events.js';
import type { ReplyPayload } from '../../hooks/messages.js';
import type { Delivery } from '../options.js';
import type { Run } from '../run.js';
import { unusedId, type LiveReply } from './live.js';

/** The payload as it may go out, or did; or else why it does not. */
export type Sent =
  | { readonly payload: ReplyPayload; readonly metadata?: Delivery['metadata']; readonly cancelled?: undefined }
  | { readonly payload?: undefined; readonly cancelled: string };

/** A payload with anything besides its text, such as media, is still worth sending. */
export const isEmpty = (payload: ReplyPayload): boolean =>
  Object.entries(payload).every(([field, value]) => !value || field === 'isError' || field === 'replyToId');

/** Cold: the one way out, for every kind of message. Emits once. It fails if the delivery does. */
export function sendMessage(run: Run, payload: ReplyPayload, kind: OutboundKind, id: string): Observable<Sent> {
  return defer(() => {
    const live = kind === 'notice' ? undefined : takeLive(run, payload);
    if (run.silent || isEmpty(payload)) return of({ payload });
    const messageId = live?.messageId ?? unusedId(run, id);
    const streamed = live && live.state !== 'held';
    return (streamed ? of(asStreamed(run, live, payload)) : guard(run, payload, kind)).pipe(
      map((sent): Sent =>
        sent.payload && isEmpty(sent.payload) ? { cancelled: 'The outbound hooks left nothing to send' } : sent,
      ),
      mergeMap((sent) => {
        if (!sent.payload) return of(sent);
        if (!streamed && sent.payload.text) run.emit('reply_delta', { messageId, text: sent.payload.text });
        return deliver(run, sent.payload, { kind, messageId, metadata: sent.metadata }).pipe(map(() => sent));
      }),
      run.paired<Sent>(({ value, error, aborted }) => {
        const reason = value ? value.cancelled : aborted ? 'The turn was aborted' : 'The delivery failed';
        if (error !== undefined) (run.discarded ??= new Set()).add(messageId);
        run.emit('reply_end', {
          messageId,
          kind,
          delivered: reason === undefined,
          ...(reason !== undefined && { reason }),
        });
      }),
    );
  });
}

/** Sends a message that is not the turn's answer. Its failure is logged, and changes nothing. */
export function sendAside(run: Run, payload: ReplyPayload, kind: OutboundKind, id?: string): Observable<unknown> {
  return sendMessage(run, payload, kind, id ?? `${run.ctx.runId}:notice${++run.notices.count}`).pipe(
    catchError((error: unknown) => {
      run.runtime.logger.error(`A ${kind} message in ${run.ctx.sessionKey} was not delivered: ${messageOf(error)}`);
      return EMPTY;
    }),
  );
}

/** The model's streamed text, if this payload is that text. If it is not, what was shown is withdrawn. */
function takeLive(run: Run, { text = '' }: ReplyPayload): LiveReply | undefined {
  const { live } = run;
  run.live = undefined;
  if (!live) return undefined;
  if (live.raw !== text) return void live.discard('The reply was replaced');
  if (live.state === 'live' && !live.current) live.discard('The outbound handlers changed');
  return run.discarded?.has(live.messageId) ? undefined : live;
}

/** The twins ran instead of their handlers, so what they let through is the message. */
const asStreamed = (run: Run, { state, reason = '', shown }: LiveReply, payload: ReplyPayload): Sent =>
  state === 'cancelled' ? { cancelled: reason } : { payload: { ...payload, text: shown }, metadata: run.ctx.metadata };

function guard(run: Run, original: ReplyPayload, kind: OutboundKind): Observable<Sent> {
  const { reply_payload_sending, message_sending } = run.runtime.at;
  const { to, channel, threadId } = run.route;
  const { sessionKey, runId, metadata } = run.ctx;
  return reply_payload_sending.decide({ payload: original, kind, channel, sessionKey, runId }, run.ctx).pipe(
    mergeMap(({ event, result, stoppedBy }) => {
      if (result?.cancel) return of({ cancelled: result.reason ?? `Cancelled by ${stoppedBy}` });
      const payload = frozenCopy(event.payload);
      const sending = { to, content: payload.text ?? '', kind, replyToId: payload.replyToId, threadId, metadata };
      // The recipient is not a handler's to change, so the final guards are shown the real one.
      const seal = (last: MessageSendingEvent): MessageSendingEvent => ({
        ...sending,
        content: last.content,
        metadata: last.metadata,
      });
      return message_sending.decide({ ...sending }, run.ctx, { seal }).pipe(
        map(({ event: last, result: verdict, stoppedBy: by }): Sent => {
          if (verdict?.cancel) return { cancelled: verdict.cancelReason ?? `Cancelled by ${by}` };
          return { payload: { ...payload, text: last.content }, metadata: last.metadata };
        }),
      );
    }),
  );
}

function deliver(
  run: Run,
  payload: ReplyPayload,
  { kind, messageId, metadata }: Pick<Delivery, 'kind' | 'messageId' | 'metadata'>,
): Observable<unknown> {
  const { options, limits, at } = run.runtime;
  const { sessionKey, runId } = run.ctx;
  const message = { to: run.route.to, content: payload.text ?? '', kind, messageId, sessionKey, runId };
  const bound = { who: 'deliver', timeoutMs: limits.deliverMs, setting: 'limits.deliverMs' };
  return within(bound, (scope) =>
    options.deliver?.({ ...run.route, ...message, payload, metadata }, run.within(scope)),
  ).pipe(
    run.paired<unknown>((ending) =>
      run.notifyEnd(at.message_sent, () => {
        if ('value' in ending) return { ...message, success: true };
        return { ...message, success: false, error: ending.aborted ? 'The turn was aborted' : messageOf(ending.error) };
      }),
    ),
  );
}
