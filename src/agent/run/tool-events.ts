// A step's calls as a person may see them: behind the same points as the transcript.
import { catchError, defer, EMPTY, exhaustMap, map, Subject, type Subscription } from 'rxjs';
import { extended } from '../../async/context.js';
import { alike, FOR_SHOW } from '../../hooks/trace.js';
import type { ToolCallEvent } from '../../hooks/events.js';
import type { TurnContext } from '../../messages/context.js';
import { jsonOf } from '../../messages/json-text.js';
import {
  ownMessage,
  toolCallsOf,
  type AgentMessage,
  type ContentBlock,
  type Params,
  type ToolCallBlock,
} from '../../messages/messages.js';
import { asWritten } from '../../sessions/write-points.js';
import type { Scope } from '../../guard/turn/scope.js';
import { cut, toResult } from '../../guard/tools/output.js';
import type { CallWatcher } from '../../guard/tools/run-tool.js';
import type { Run } from './run.js';

const argumentsIn = (message: AgentMessage | undefined, id: string): Params =>
  (message && toolCallsOf(message).find((call) => call.id === id)?.arguments) ?? {};

/** What the write points leave of a call's new arguments. Undefined for the model's own, which they have ruled on. */
function rewrittenAs(run: Run, ctx: TurnContext, call: ToolCallBlock, params: Params): Params | undefined {
  if (alike(params, call.arguments)) return undefined;
  const rewritten = ownMessage({ ...call, arguments: JSON.parse(jsonOf(params)) as Params });
  return argumentsIn(asWritten(run.setup.registry, ctx, rewritten), call.id);
}

/** The arguments that a call will run with, masked, in a turn without tool events. */
export function shownParamsOf(scope: Scope, run: Run, call: ToolCallBlock, params: Params): Params {
  const stored = run.transcript.history.all.findLast(({ message }) => message.role === 'assistant')?.message;
  const rewritten = rewrittenAs(run, extended(scope.ctx, { [FOR_SHOW]: true }), call, params);
  return scope.state.show(rewritten ?? argumentsIn(stored, call.id));
}

const shownIn = ({ state }: Scope, content: readonly ContentBlock[]): readonly ContentBlock[] =>
  content.map((block) => (block.type === 'text' ? state.show(block) : block));

export class WatchedCall implements CallWatcher {
  shownParams?: Params;
  /** As they are stored, if guards have changed them. */
  params?: Params;
  private readonly progress$ = new Subject<{ scope: Scope; call: ToolCallEvent; value: unknown }>();
  private readonly updates: Subscription;

  constructor(
    private readonly scope: Scope,
    private readonly run: Run,
    private readonly call: ToolCallBlock,
    private readonly stored: Params,
    private readonly offered: boolean,
    /** What a person was asked about, if the call was deferred. */
    private readonly asked?: Params,
  ) {
    // A value that comes while the last is being screened is passed over, since a later one or the result follows.
    this.updates = this.progress$
      .pipe(
        exhaustMap(({ scope: own, call: event, value }) =>
          defer(() => run.guard.screen(own, event, cut(toResult(call, value), scope.services.limits))).pipe(
            map(({ status, result }) =>
              status === 'blocked' ? undefined : asWritten(run.setup.registry, scope.ctx, result),
            ),
            catchError(() => EMPTY),
          ),
        ),
      )
      .subscribe((result) => {
        if (result)
          scope.emitter.emit('tool_update', {
            toolCallId: call.id,
            toolName: call.name,
            content: shownIn(scope, result.content),
          });
      });
  }

  get told(): boolean {
    return this.shownParams !== undefined;
  }

  onCall(params: Params): void {
    this.params = rewrittenAs(this.run, this.scope.ctx, this.call, params);
    this.tell(this.params ?? this.stored);
  }

  onProgress(scope: Scope, call: ToolCallEvent, value: unknown): void {
    this.progress$.next({ scope, call, value });
  }

  onEnd(): void {
    this.updates.unsubscribe();
    if (!this.told) this.onCall(this.asked ?? this.call.arguments);
  }

  private tell(stored: Params): void {
    const { call, offered, scope } = this;
    const params = (this.shownParams = scope.state.show(stored));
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
  run: Run,
): (call: ToolCallBlock, offered: boolean, asked?: Params) => WatchedCall {
  const { transcript } = run;
  const stored = transcript.history.all.at(-1)?.message;
  const shown = new Map<string, WatchedCall>();
  const onResult: typeof transcript.onResult = ({ toolCallId, toolName, content, isError }, call) => {
    const told = shown.get(toolCallId)?.told;
    if (!shown.delete(toolCallId) || !told || !call) return;
    const { fate } = call;
    scope.emitter.emit('tool_result', { toolCallId, toolName, content: shownIn(scope, content), isError, fate });
  };
  transcript.onResult = onResult;
  return (call, offered, asked) => {
    const watched = new WatchedCall(scope, run, call, argumentsIn(stored, call.id), offered, asked);
    shown.set(call.id, watched);
    return watched;
  };
}
