// A step's calls as a person may see them: behind the same points as the transcript.
import { catchError, defer, EMPTY, exhaustMap, map, Subject, type Subscription } from 'rxjs';
import { alike } from '../../hooks/trace.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import { toolCallsOf, type AgentMessage, type Params, type ToolCallBlock } from '../../messages/messages.js';
import type { Transcript } from '../../sessions/transcript.js';
import type { Scope } from '../../guard/turn/scope.js';
import { cut, toResult } from '../../guard/tools/output.js';
import type { CallWatcher } from '../../guard/tools/run-tool.js';
import { screen } from '../../guard/tools/screen.js';
import { ownMessage } from './messages.js';

const argumentsIn = (message: AgentMessage | undefined, id: string): Params =>
  (message && toolCallsOf(message).find((call) => call.id === id)?.arguments) ?? {};

/** A schema may have made a BigInt of an argument. */
const asJson = (params: Params): Params =>
  JSON.parse(
    JSON.stringify(params, (_key, value: unknown) => (typeof value === 'bigint' ? String(value) : value)),
  ) as Params;

class ShownCall implements CallWatcher {
  shownParams?: Params;
  private readonly progress$ = new Subject<{ scope: Scope; call: ToolCallEvent; value: unknown }>();
  private readonly updates: Subscription;

  constructor(
    private readonly scope: Scope,
    private readonly transcript: Transcript,
    private readonly call: ToolCallBlock,
    private readonly stored: Params,
    private readonly offered: boolean,
  ) {
    // A value that comes while the last is being screened is passed over, since a later one or the result follows.
    this.updates = this.progress$
      .pipe(
        exhaustMap(({ scope: own, call: event, value }) =>
          defer(() => screen(own, event, cut(toResult(call, value), scope.services.limits))).pipe(
            map(({ status, result }) => (status === 'blocked' ? undefined : transcript.masked(scope.ctx, result))),
            catchError(() => EMPTY),
          ),
        ),
      )
      .subscribe((result) => {
        if (result)
          scope.emitter.emit('tool_update', { toolCallId: call.id, toolName: call.name, content: result.content });
      });
  }

  onCall(params: Params): void {
    const { call, scope, transcript } = this;
    // The write points have already ruled on the model's own arguments.
    if (alike(params, call.arguments)) return this.tell(this.stored);
    const rewritten = ownMessage({ ...call, arguments: asJson(params) });
    this.tell(argumentsIn(transcript.masked(scope.ctx, rewritten), call.id));
  }

  onProgress(scope: Scope, call: ToolCallEvent, value: unknown): void {
    this.progress$.next({ scope, call, value });
  }

  onEnd(): void {
    this.updates.unsubscribe();
    if (!this.shownParams) this.tell(this.stored);
  }

  private tell(params: Params): void {
    this.shownParams = params;
    const { call, offered, scope } = this;
    scope.emitter.emit('tool_call', {
      toolCallId: call.id,
      toolName: call.name,
      params,
      ...(!offered && { unknown: true }),
    });
  }
}

/** Call it as soon as a step's calls are stored. It gives the watcher of each, and tells of their results. */
export function showCalls(
  scope: Scope,
  transcript: Transcript,
): (call: ToolCallBlock, offered: boolean) => CallWatcher {
  const stored = transcript.history.all.at(-1)?.message;
  const shown = new Set<string>();
  transcript.onResult = ({ toolCallId, toolName, content, isError }) => {
    if (shown.delete(toolCallId)) scope.emitter.emit('tool_result', { toolCallId, toolName, content, isError });
  };
  return (call, offered) => {
    shown.add(call.id);
    return new ShownCall(scope, transcript, call, argumentsIn(stored, call.id), offered);
  };
}
