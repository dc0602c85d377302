import { catchError, defer, endWith, finalize, firstValueFrom, fromEvent, map, mergeMap } from 'rxjs';
import { NEVER, of, retry, Subject, takeUntil, tap, throwError, timer, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { Fault } from '../../guard/turn/fault.js';
import type { ApprovalRequest } from '../../guard/turn/events.js';
import type { ApprovalDecision, ApprovalReply } from '../../hooks/results.js';
import type { InboundMessage } from '../../messages/inbound.js';
import { retrying, termsOf } from './channels/refusal.js';
import type { RouteContext } from '../http/operator/route.js';
import type { Job, RunEnding } from '../queue/backend.js';
import { newRunId } from '../queue/jobs.js';
import type { Handling } from '../queue/runner.js';
import { digest } from '../webhooks/idempotency.js';
import type { ChatPress } from './channel.js';
import type { ChatTurn } from './chat-turn.js';
import type { Chat } from './chat.js';
import { buttonsFor, closingText, markIn, questionFor } from './question-text.js';
import { ShownText } from './shown-text.js';
import { sourceOf } from './source.js';

const NOT_PENDING = 'This request is no longer pending.';
const NOT_POSTED = 'An approval was not asked for';
const NOT_CLOSED = 'The buttons of an approval were not removed';
const ASK_AGAIN_MS = 5000;

interface Address extends Pick<InboundMessage, 'to' | 'threadId'> {
  /** A line that says who asks, for a question that is posted elsewhere. */
  readonly where?: string;
}

/** A question stays in the turn's own chat only if an owner may be there. */
function addressOf({ sessionKey }: ApprovalRequest, chat: Chat, turn?: ChatTurn): Address {
  const { message } = turn?.job ?? {};
  if (message?.isGroup === true || chat.isOwner(message?.senderId))
    return { to: message?.to, threadId: message?.threadId };
  return { to: chat.toOwner, where: sourceOf(message) ?? `Session: ${sessionKey}` };
}

/** Puts approvals to a chat's owners as buttons, and takes their presses. With no owner, they are the operator's alone. */
export class Questions {
  constructor(private readonly context: RouteContext) {}

  /** Cold: `answer$`, with the question in the chat for as long as that is subscribed. */
  waiting(
    answer$: Observable<ApprovalReply>,
    request: ApprovalRequest,
    chat: Chat,
    turn?: ChatTurn,
  ): Observable<ApprovalReply> {
    if (!chat.toOwner) return answer$;
    return defer(() => {
      const over$ = new Subject<void>();
      let question: ShownText | undefined;
      let decision: ApprovalDecision | undefined;
      const posted$ = this.question(request, chat, addressOf(request, chat, turn)).pipe(
        mergeMap((shown) => (question = shown).show(shown.text)),
        retry({ delay: (error: unknown) => (termsOf(error).passing ? timer(ASK_AGAIN_MS) : throwError(() => error)) }),
        takeUntil(over$),
      );
      void chat.writer.attempt(NOT_POSTED, posted$);
      return answer$.pipe(
        tap((given) => (decision = given.decision)),
        finalize(() => {
          over$.next();
          if (!question) return;
          question.buttons = undefined;
          void chat.writer.attempt(NOT_CLOSED, question.show(closingText(chat.writer, request, decision)));
        }),
      );
    });
  }

  /** The jobs that post the deferred approvals which a turn has left. Each chat's are one queue in the inbox. */
  jobsFor(requests: readonly ApprovalRequest[], turn: ChatTurn): Job[] {
    const { chat, job } = turn;
    return (chat.toOwner ? requests : []).map((request) => {
      const { id, sessionKey } = request;
      const { to, threadId, where } = addressOf(request, chat, turn);
      return {
        runId: newRunId(),
        // A turn that is resumed asks nothing twice.
        idempotencyKey: `question:${digest(id, job.runId)}`,
        message: {
          sessionKey: `questions:${chat.name}:${digest(to).slice(0, 12)}`,
          content: '',
          channel: chat.name,
          to,
          threadId,
        },
        question: { id, sessionKey, where },
      };
    });
  }

  /** Does one of those jobs, which waits out a fault as a reply does. Never rejects. */
  async post({ message, question }: Job, chat: Chat, { signal, mayWait, terms }: Handling = {}): Promise<RunEnding> {
    const failed = (code: RunEnding['code'], error: unknown, fault: Fault): RunEnding => {
      const { passing, retryAfterMs } = termsOf(error);
      if (passing) terms?.willRetry?.({ ...fault, retryAfterMs });
      return { status: 'failed', code, reason: `${NOT_POSTED}: ${messageOf(error)}` };
    };
    const { id, sessionKey, where } = question ?? {};
    const brief = mayWait?.();
    const post = (request: ApprovalRequest): Observable<RunEnding> =>
      this.question(request, chat, { ...message, where }, brief).pipe(
        // A job that is aborted will run again, so its write must not go out when the chat's turn comes.
        mergeMap((shown) => shown.show(shown.text, brief).pipe(tap({ unsubscribe: () => (shown.text = '') }))),
        endWith({ status: 'replied', delivered: true } as const),
        catchError((error: unknown) => of(failed('delivery_failed', error, { of: 'channel', name: chat.name }))),
      );
    const ended$ = defer(() => this.context.approvals.list({ sessionKey })).pipe(
      map((pending) => pending.find((request) => request.id === id)),
      mergeMap((request) => (request ? post(request) : of({ status: 'dropped', reason: NOT_PENDING } as const))),
      catchError((error: unknown) => of(failed('store_failed', error, { of: 'store' }))),
      takeUntil(signal ? fromEvent(signal, 'abort') : NEVER),
    );
    return firstValueFrom(ended$, { defaultValue: { status: 'aborted' } as const });
  }

  /** Gives a few words for the one who pressed, if that had no effect. */
  async press(chat: Chat, { id, senderId, data, ...place }: ChatPress): Promise<string | undefined> {
    if (!chat.isOwner(senderId)) return 'Only an owner can answer this.';
    const { jobs, approvals, whereabouts } = this.context;
    try {
      for (const request of await jobs.ask(() => approvals.list(whereabouts.accessTo(markIn(data))))) {
        const { decision } = buttonsFor(request).find((button) => button.data === data) ?? {};
        if (!decision) continue;
        const answer = { id: request.id, decision, by: `${chat.name}:${senderId}` };
        const { status } = await jobs.ask(() => approvals.answer(answer, { sessionKey: request.sessionKey }));
        // A turn that waits closes its own question.
        if (status !== 'started') return status === 'resumed' ? undefined : NOT_PENDING;
        const edit = (): Promise<void> => chat.channel.edit(place, id, closingText(chat.writer, request, decision));
        void chat.writer.attempt(NOT_CLOSED, defer(() => chat.writer.write(place.chat, edit)).pipe(retrying()));
        return undefined;
      }
      return NOT_PENDING;
    } catch {
      return 'That did not work. Please press again.';
    }
  }

  /** Cold: emits the question, not yet shown. */
  private question(request: ApprovalRequest, chat: Chat, address: Address, brief = false): Observable<ShownText> {
    return chat.placeOf(address, brief).pipe(
      map((place) => {
        const { text, buttons } = questionFor(chat.writer, request, address.where);
        const question = new ShownText(chat.writer, place, text);
        question.buttons = buttons;
        return question;
      }),
    );
  }
}
