import { combineLatest, defer, finalize, mergeMap, retry, Subject, takeUntil, tap } from 'rxjs';
import { throwError, timer, type Observable } from 'rxjs';
import { FULL_ACCESS } from '../../agent/approvals/desk.js';
import type { ApprovalRequest } from '../../guard/turn/events.js';
import type { ApprovalDecision } from '../../hooks/results.js';
import { toolCallsOf } from '../../messages/messages.js';
import { retrying, termsOf } from './channels/refusal.js';
import type { RouteContext } from '../http/operator/route.js';
import type { ChatPress } from './channel.js';
import type { ChatTurn } from './chat-turn.js';
import type { Chat } from './chat.js';
import { buttonsFor, closingText, questionFor, type ShownArguments } from './question-text.js';
import { ShownText } from './shown-text.js';

const NOT_PENDING = 'This request is no longer pending.';
const NOT_POSTED = 'An approval was not asked for';
const NOT_CLOSED = 'The buttons of an approval were not removed';
const ASK_AGAIN_MS = 5000;

/** Puts approvals to a chat's owners as buttons, and takes their presses. With no owner, they are the operator's alone. */
export class Questions {
  constructor(private readonly context: RouteContext) {}

  /** Cold: `answer$`, with the question in the chat for as long as that is subscribed. */
  waiting(
    answer$: Observable<ApprovalDecision>,
    request: ApprovalRequest,
    chat: Chat,
    turn?: ChatTurn,
  ): Observable<ApprovalDecision> {
    if (!chat.toOwner) return answer$;
    return defer(() => {
      const over$ = new Subject<void>();
      let question: ShownText | undefined;
      let decision: ApprovalDecision | undefined;
      const posted$ = this.question(request, chat, turn).pipe(
        mergeMap((shown) => (question = shown).show(shown.text)),
        retry({ delay: (error: unknown) => (termsOf(error).passing ? timer(ASK_AGAIN_MS) : throwError(() => error)) }),
        takeUntil(over$),
      );
      void chat.writer.attempt(NOT_POSTED, posted$);
      return answer$.pipe(
        tap((given) => (decision = given)),
        finalize(() => {
          over$.next();
          if (!question) return;
          question.buttons = undefined;
          void chat.writer.attempt(NOT_CLOSED, question.show(closingText(chat.writer, request, decision)));
        }),
      );
    });
  }

  /** Never rejects. */
  async deferred(request: ApprovalRequest, turn: ChatTurn): Promise<void> {
    const { chat } = turn;
    if (!chat.toOwner) return;
    const posted$ = this.question(request, chat, turn).pipe(mergeMap((shown) => shown.show(shown.text)));
    await chat.writer.attempt(NOT_POSTED, posted$);
  }

  /** Gives a few words for the one who pressed, if that had no effect. */
  async press(chat: Chat, { id, senderId, data, ...place }: ChatPress): Promise<string | undefined> {
    if (!chat.isOwner(senderId)) return 'Only an owner can answer this.';
    const { jobs, approvals } = this.context;
    try {
      for (const request of await jobs.ask(() => approvals.list(FULL_ACCESS))) {
        const { decision } = buttonsFor(request).find((button) => button.data === data) ?? {};
        if (!decision) continue;
        const { status } = await jobs.ask(() => approvals.answer({ id: request.id, decision }, FULL_ACCESS));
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

  /** Cold: emits the question, not yet shown. It stays in the turn's own chat only if an owner may be there. */
  private question(request: ApprovalRequest, chat: Chat, turn?: ChatTurn): Observable<ShownText> {
    const { message } = turn?.job ?? {};
    const here = message?.isGroup === true || chat.isOwner(message?.senderId) ? message : undefined;
    return combineLatest([chat.placeOf(here ?? { to: chat.toOwner }), this.argumentsOf(request)], (place, args) => {
      const { text, buttons } = questionFor(chat.writer, request, args, here ? undefined : request.sessionKey);
      const question = new ShownText(chat.writer, place, text);
      question.buttons = buttons;
      return question;
    });
  }

  /** A subagent's turn has no tool events, and so no `shownParams`. Its transcript has the model's, masked. */
  private async argumentsOf(request: ApprovalRequest): Promise<ShownArguments | undefined> {
    const { sessionKey, toolCallId, shownParams: params } = request;
    if (params) return { params, exact: true };
    const history = await this.context
      .started()
      ?.agent.history(sessionKey)
      .catch(() => undefined);
    const calls = history?.flatMap((message) => toolCallsOf(message)).filter(({ id }) => id === toolCallId);
    const call = calls?.at(-1);
    return call && { params: call.arguments, exact: false };
  }
}
