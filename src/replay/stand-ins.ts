import { concat, EMPTY, NEVER, throwError, type ObservableInput } from 'rxjs';
import type { AgentEvent, ApprovalRequest } from '../guard/turn/events.js';
import type { ApprovalDecision } from '../hooks/results.js';
import type { ToolContext } from '../messages/context.js';
import type { Params } from '../messages/messages.js';
import type { Chunk } from '../messages/model.js';
import type { Tool } from '../messages/tool.js';
import { canonical } from '../models/json.js';
import type { RecordedCall, RecordedStep, RecordedTurn } from './recording.js';

/** How far a replayed turn has come along its recording. */
export class Track {
  /** The recorded model calls that have been played. */
  played = 0;
  /** Why the recording cannot say what would happen next. */
  diverged?: string;
  /** The calls of the last step played that went another way. */
  readonly forks = new Set<string | undefined>();

  constructor(readonly recorded: RecordedTurn) {}

  call(toolCallId: string): RecordedCall | undefined {
    return this.recorded.steps[this.played - 1]?.calls.find(({ id }) => id === toolCallId);
  }

  fork(toolCallId: string, why: string): void {
    this.forks.add(toolCallId);
    this.diverged ??= why;
  }

  next(purpose: RecordedStep['purpose']): RecordedStep | undefined {
    const step = this.recorded.steps[this.played];
    if (step?.purpose !== purpose) {
      this.diverged ??= `The ${purpose} now needs a model call that was not recorded`;
    }
    if (this.diverged !== undefined) return undefined;
    this.played++;
    return step;
  }
}

function argumentsOf({ chunks }: RecordedStep, { id }: RecordedCall): unknown {
  const chunk = chunks.filter((one) => one.type === 'toolCall').find((one) => one.id === id);
  try {
    return typeof chunk?.arguments === 'string' ? JSON.parse(chunk.arguments.trim() || '{}') : (chunk?.arguments ?? {});
  } catch {
    return undefined;
  }
}

/** The model, the tools and the approver of one turn and its subagents, all answering from the recording. */
export class StandIns {
  /** By today's run id. */
  readonly tracks = new Map<string, Track>();
  /** Today's random session keys of subagents, and those that were recorded. */
  readonly childKeys = new Map<string, string>();
  private due?: { readonly sessionKey: string; readonly step?: RecordedStep };

  constructor(
    root: RecordedTurn,
    private readonly byRunId: ReadonlyMap<string | undefined, RecordedTurn>,
  ) {
    this.tracks.set(root.runId, new Track(root));
  }

  follow(event: AgentEvent): void {
    const track = this.tracks.get(event.runId);
    if (event.type === 'model_start') {
      this.due = { sessionKey: event.sessionKey, step: track?.next(event.purpose) };
    } else if (event.type === 'subagent_start') {
      const child = this.byRunId.get(track?.call(event.toolCallId)?.childRunId);
      if (!child) track?.fork(event.toolCallId, 'A subagent now starts whose turn was not recorded');
      else this.tracks.set(event.childRunId, new Track(child));
      if (child) this.childKeys.set(event.childSessionKey, child.message.sessionKey);
    } else if (event.type === 'tool_end') {
      const { toolCallId, toolName, status } = event;
      const was = track?.call(toolCallId)?.status;
      const why = `The call to ${toolName} now ends as ${status}, and the recorded model went on from ${was}`;
      if (status !== was) track?.fork(toolCallId, why);
    }
  }

  /** A model is not told whose call it is, but it is called straight after that call's `model_start`. */
  model(abort: (sessionKey: string) => unknown): ObservableInput<Chunk> {
    const { sessionKey = '', step } = this.due ?? {};
    if (!step) {
      abort(sessionKey);
      return NEVER;
    }
    const { chunks, error, overflow } = step;
    const failure = (): Error => Object.assign(new Error(error), overflow && { code: 'context_overflow' });
    return concat(chunks, error === undefined ? EMPTY : throwError(failure));
  }

  tool(name: string): Tool {
    return {
      description: 'Answers from a recording.',
      parameters: { type: 'object' },
      validate: (params) => this.validate(name, params),
      execute: (params, ctx) => this.execute(params, ctx),
    };
  }

  approve({ runId, toolCallId, toolName, pluginId }: ApprovalRequest): ApprovalDecision {
    const track = this.tracks.get(runId);
    const answer = track?.call(toolCallId)?.approvals.find((one) => one.pluginId === pluginId)?.resolution;
    if (!answer)
      track?.fork(toolCallId, `${pluginId} now asks for approval of ${toolName}, and no answer was recorded`);
    return answer === 'allow-once' || answer === 'allow-always' ? answer : 'deny';
  }

  /** The tool's schema is not at hand, so this does what it was seen to do with the same arguments. */
  private validate(name: string, params: Params): Params {
    const wanted = canonical(params);
    for (const { recorded, played } of this.tracks.values()) {
      const step = recorded.steps[played - 1];
      const call = step?.calls.find(
        (one) => one.name === name && canonical(one.given ?? argumentsOf(step, one)) === wanted,
      );
      if (call?.status === 'error' && !call.result) throw new Error('they were when this was recorded');
      if (call?.params) return call.params;
    }
    return params;
  }

  private execute(params: Params, { runId, toolCallId, toolName }: ToolContext): unknown {
    const track = this.tracks.get(runId);
    const call = track?.call(toolCallId);
    if (call?.result && canonical(call.params) === canonical(params)) return call.result;
    const why = call?.result
      ? `${toolName} would now run with other arguments, for which no result was recorded`
      : `${toolName} would now run, and no result was recorded`;
    track?.fork(toolCallId, why);
    throw new Error(why);
  }
}
