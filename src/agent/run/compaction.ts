import { asyncScheduler, catchError, defer, map, mergeMap, of, type Observable } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { AgentMessage } from '../../messages/messages.js';
import { tokensIn } from '../../sessions/tokens.js';
import { fitted, oversizedResults, tokensUnder } from '../model/request/fit.js';
import { NO_TRIM, withoutRefusedText, type Trim } from '../model/request/trim.js';
import { Scope } from '../../guard/turn/scope.js';
import type { CompactionReason } from '../../guard/turn/events.js';
import type { Turn } from '../turn/turn.js';
import { observeAndNotify, toSender } from './notices.js';
import type { Run } from './run.js';
import { summarise } from './summary.js';

export interface Compaction {
  readonly compacted: boolean;
  /** Why not: there was nothing to compact, or it failed. The history is then as it was. */
  readonly reason?: string;
}

interface Attempt extends Compaction {
  readonly failed?: true;
}

/** The rest of the window is for the answer, and for what the estimate misses. */
const NEARLY_FULL = 0.8;

/** A summarising request takes half the window, but never so little that a history needs hundreds of them. */
const SMALLEST_PART_TOKENS = 4_000;

/** How many of the first messages to summarise. What is kept never starts with a result, which would lose its call. */
function cutOf(messages: readonly AgentMessage[], window: number, keepLatest: boolean): number {
  const budget = Math.min(window / 4, messages.reduce((sum, message) => sum + tokensIn(message), 0) / 3);
  let cut = messages.length;
  let kept = 0;
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at] as AgentMessage;
    kept += tokensIn(message);
    if (kept > budget && !(keepLatest && cut === messages.length)) break;
    if (message.role !== 'toolResult') cut = at;
  }
  return cut;
}

/** Cold: has the model summarise the older history. Emits once, and never fails: nothing is written until it has worked. */
export function compact(run: Run, turn: Turn, reason: CompactionReason, focus?: string): Observable<Attempt> {
  return defer(() => {
    const { transcript, setup } = run;
    const scope = run.scopeOf(turn);
    const { points, emitter, ctx } = scope;
    const { history } = transcript;
    const { messages, replaced } = history;
    const window = setup.windowOf(turn);
    const tokenCount = history.tokens;
    const cut = cutOf(messages, window, reason !== 'request');
    const compactedCount = cut - (replaced > 0 ? 1 : 0);
    if (compactedCount <= 0) return of({ compacted: false, reason: 'There is nothing to compact' });

    // After an overflow the stated window is known to be too large, and the refused request is the better guide.
    const tokensPerPart = Math.max(
      SMALLEST_PART_TOKENS,
      (reason === 'overflow' ? Math.min(window, tokenCount) : window) / 2,
    );
    const sessionFile = transcript.lock.session.file;
    const before = {
      messageCount: messages.length,
      compactingCount: compactedCount,
      tokenCount,
      messages,
      sessionFile,
    };
    return observeAndNotify(scope, toSender(run, turn), points.before_compaction, before).pipe(
      mergeMap(() => summarise(run, turn, withoutRefusedText(messages).slice(0, cut), tokensPerPart, focus)),
      mergeMap((summary) => {
        const message = {
          role: 'compactionSummary',
          summary,
          tokensBefore: tokenCount,
          timestamp: asyncScheduler.now(),
        } as const;
        const { vetoedBy } = transcript.compact(ctx, message, compactedCount);
        if (vetoedBy !== undefined) throw new Error(`The summary was vetoed by ${vetoedBy}`);
        return run.saved();
      }),
      map((): Attempt => {
        const after = {
          messageCount: history.messages.length,
          compactedCount,
          tokenCount: history.tokens,
          sessionFile,
        };
        if (!points.after_compaction.idle) {
          const outliving = Scope.standalone(setup, ctx);
          setup.ongoing.run(observeAndNotify(outliving, toSender(run, turn), points.after_compaction, after));
        }
        return { compacted: true };
      }),
      catchError((error: unknown) => {
        scope.logger.error(`Compacting ${ctx.sessionKey} failed, and nothing was lost: ${messageOf(error)}`);
        return of({ compacted: false, reason: messageOf(error), failed: true as const });
      }),
      scope.lifetime.paired<Attempt>(
        ({ value }) =>
          emitter.emit('compaction_end', {
            compacted: value?.compacted ?? false,
            error: value ? value.reason : 'aborted',
          }),
        () => emitter.emit('compaction_start', { reason }),
      ),
    );
  });
}

/** Cold: a compaction, if the context is nearly full. Branches that find one history share one attempt. */
export function compactIfNearLimit(run: Run, turn: Turn): Observable<unknown> | undefined {
  const { done, transcript, setup } = run;
  const { history } = transcript;
  const { all } = history;
  const room = setup.windowOf(turn) * NEARLY_FULL;
  const tried = done.autoCompactedAt === 'failed' || done.autoCompactedAt === all.length;
  if (tried || history.tokens <= room) return undefined;
  // One huge result is no reason to give up the conversation before it.
  if (tokensUnder(history.messages, oversizedResults(room), history.counted) <= room) return undefined;
  return compact(run, turn, 'auto').pipe(map(({ failed }) => (done.autoCompactedAt = failed ? 'failed' : all.length)));
}

/**
 * Cold: emits whether the history is now shorter than it was for the refused request, in which a summary stood for
 * `replaced` messages. One history gets one attempt.
 */
export function compactAfterOverflow(run: Run, turn: Turn, replaced: number): Observable<boolean> {
  const { done, transcript } = run;
  const { history } = transcript;
  if (history.replaced !== replaced) return of(true);
  if (done.overflowedAt === history.all.length) return of(false);
  return compact(run, turn, 'overflow').pipe(
    map(({ compacted }) => {
      done.overflowedAt = history.all.length;
      return compacted;
    }),
  );
}

/** What a request has to leave out of a history that is still too large. */
export function trimToFit({ transcript: { history }, setup }: Run, turn: Turn): Trim {
  const room = setup.windowOf(turn) * NEARLY_FULL;
  return history.tokens <= room ? NO_TRIM : fitted(history.messages, NO_TRIM, room, history.counted);
}
