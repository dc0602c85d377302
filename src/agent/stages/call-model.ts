import { catchError, defer, map, mergeMap, of, tap, throwError, type Observable } from 'rxjs';
import { textOf, toolCallsOf } from '../../hooks/messages.js';
import { admitPrompt, storeResponse } from '../agent-part.js';
import { compact, isNearLimit, isOverflow, NOTHING_TO_COMPACT } from '../compaction.js';
import { askModel } from '../model/ask.js';
import { requestFor } from '../model/request.js';
import { LiveReply } from '../outbound/live.js';
import type { Latest } from '../progress.js';
import type { Run } from '../run.js';
import type { Turn } from '../turn.js';
import { unlessSettled, type Stage } from './stage.js';

/** The answer that an interrupted run had already stored. Asking again would give the user a second, different one. */
function storedAnswer({ transcript, ctx, progress: { modelCalls, latest } }: Run): Latest | undefined {
  const entry = transcript.history.all.at(-1);
  if (latest || modelCalls > 0 || entry?.runId !== ctx.runId || entry.message.role !== 'assistant') return undefined;
  return { message: entry.message, messageId: entry.messageId ?? ctx.runId, stored: true };
}

function generate(run: Run, turn: Turn): Observable<Latest> {
  return defer(() => {
    run.outbox.live?.discard('The model was asked again');
    const messageId = run.outbox.unused(`${turn.runId}:${run.progress.steps + 1}`);
    const live = (run.outbox.live = run.silent ? undefined : new LiveReply(run, messageId));
    return askModel(run, requestFor(run, turn), 'turn', live?.show()).pipe(
      tap({ error: () => live?.discard('The model failed') }),
      map((response) => {
        run.progress.steps++;
        run.progress.responses.push(response.message);
        return { ...response, messageId, stored: false };
      }),
    );
  });
}

function generateWithinContext(run: Run, turn: Turn): Observable<Latest> {
  const { progress } = run;
  const room$ = defer(() => {
    if (progress.compactionFailed || !isNearLimit(run)) return of(undefined);
    return compact(run, turn, 'auto').pipe(
      tap(({ reason }) => (progress.compactionFailed = reason !== undefined && reason !== NOTHING_TO_COMPACT)),
    );
  });
  return room$.pipe(
    mergeMap(() => generate(run, turn)),
    catchError((error: unknown) => {
      if (!isOverflow(error) || progress.overflowedAt === progress.steps) return throwError(() => error);
      progress.overflowedAt = progress.steps;
      return compact(run, turn, 'overflow').pipe(
        mergeMap(({ compacted }) => (compacted ? generate(run, turn) : throwError(() => error))),
      );
    }),
  );
}

function answer(run: Run, turn: Turn): Observable<Latest> {
  const { steps } = run.runtime.limits;
  const resumed = storedAnswer(run);
  if (resumed) return of(resumed);
  if (run.progress.steps >= steps) throw new Error(`The turn needed more than ${steps} model calls (limits.steps)`);
  return run.transcript.hold.saved().pipe(
    mergeMap(() => run.slot.ready()),
    mergeMap(() => generateWithinContext(run, turn)),
  );
}

export const callModel: Stage = unlessSettled((given, run) => {
  const turn = admitPrompt(run, given);
  if (turn.settled) return of(turn);
  storeResponse(run);
  run.transcript.closeCalls();
  return answer(run, turn).pipe(
    map((latest) => {
      run.progress.latest = latest;
      const { message: response } = latest;
      // A final answer is stored once `review` has had its say.
      if (toolCallsOf(response).length === 0) return { ...turn, response, reply: { text: textOf(response) } };
      storeResponse(run);
      return { ...turn, response, reply: undefined };
    }),
  );
});
