import { EMPTY, map, of, tap, type Observable } from 'rxjs';
import type { ToolCallBlock } from '../../messages/messages.js';
import { cut, toResult } from '../../guard/tools/output.js';
import { ownMessage } from '../turn/messages.js';
import type { Run } from '../run/run.js';
import { chore } from '../scheduling/chore.js';
import type { Schedule } from '../scheduling/schedule.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { Spawned } from '../turn/job.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import { resultText, subagentOutcomeOf } from './result.js';

/** As a tool's result, behind the same guards as that of a child which is waited for, and never as the user's words. */
function writeResult(
  { transcript, guard }: Run,
  parent: Scope,
  { spawning, toolCallId }: Spawned,
  result: Outcome,
): Observable<unknown> {
  const runId = `${result.runId}:result`;
  if (transcript.history.entriesOf(runId).length > 0) return of(undefined);
  const { label } = spawning;
  const params = { task: '(The task that was started earlier in the background.)', ...(label && { label }) };
  const call: ToolCallBlock = { type: 'toolCall', id: `${toolCallId}-2`, name: 'sessions_spawn', arguments: params };
  const about = { toolName: call.name, toolCallId: call.id };
  const output = { ...toResult(call, resultText(result)), isError: subagentOutcomeOf(result) !== 'ok' };
  const scope = parent.with({ ...about, signal: undefined });
  return guard.screen(scope, { ...about, params, runId: scope.ctx.runId }, cut(output, scope.services.limits)).pipe(
    map((ended) => {
      transcript.write(parent.ctx, ownMessage(call), { runId });
      transcript.addResult(parent.ctx, ended.result);
    }),
  );
}

/**
 * Cold: writes into the parent's session what the person was shown of a background child's end and, if the agent is
 * set up for it, the result for the model. Emits the outcome of that write, if there is one to make.
 */
export function tellParent(
  schedule: Schedule,
  parent: Scope,
  spawned: Spawned,
  { result, shown }: { readonly result: Outcome; readonly shown: string | undefined },
): Observable<Outcome> {
  const { resultToParent } = schedule.setup;
  if (!resultToParent && !shown) return EMPTY;
  const write = (_turn: unknown, run: Run): Observable<unknown> => {
    // It has been reset or forgotten since.
    if (run.transcript.history.header?.sessionId !== spawned.parent.sessionId) return of(undefined);
    if (shown)
      run.transcript.noteShown(parent.ctx, `${result.runId}:result`, ownMessage({ type: 'text', text: shown }));
    return resultToParent ? writeResult(run, parent, spawned, result) : of(undefined);
  };
  // As of no time, so that it expires no approval: it has passed any answer that waits in a gateway's inbox.
  return chore(schedule, spawned.parent.sessionKey, write, { owed: true, job: { acceptedAt: 0 } }).pipe(
    tap(({ status, reason = status }) => {
      if (status !== 'replied')
        parent.logger.error(`${spawned.parent.sessionKey} was not told of its subagent's end: ${reason}`);
    }),
  );
}
