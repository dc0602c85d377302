import type { RecordedDecision, RecordedTurn } from './recording.js';

export type Decided = Pick<RecordedDecision, 'outcome' | 'reason' | 'answer'>;

/** A decision that is new, gone or different. Two are the same if their point, plugin, tool call and answer are. */
export interface DecisionChange extends Pick<RecordedDecision, 'hook' | 'pluginId' | 'toolCallId'> {
  readonly toolName?: string;
  /** Absent where the plugin decided nothing. */
  readonly before?: Decided;
  readonly after?: Decided;
}

/** Names of tools. One that has `changed` has another description or schema. */
export interface ToolChanges {
  readonly added: readonly string[];
  readonly removed: readonly string[];
  readonly changed: readonly string[];
}

export interface ChangedTurn {
  /** As recorded. */
  readonly runId: string;
  readonly sessionKey: string;
  readonly decisions: readonly DecisionChange[];
  /** Set if the turn ran to another end. */
  readonly outcome?: { readonly before: RecordedTurn['outcome']; readonly after: RecordedTurn['outcome'] };
  /**
   * Why the turn was stopped: a tool would now run, or run with other arguments; a call ends differently; or it needs an
   * approval, a model call, a command or a subagent that was not recorded. Later turns get its recorded changes of state.
   */
  readonly diverged?: string;
  /** The agent's own. What a plugin adds to it is among the decisions. */
  readonly systemPrompt?: { readonly before: string; readonly after: string };
  readonly tools?: ToolChanges;
}

/**
 * Typed output, handoffs, deferred approvals, steering, subagents, commands, edited messages, resumed turns and
 * failures all replay. These turns do not:
 *
 * - One that was aborted in a handler or a delivery, or whose store failed.
 * - One that lacks its session's earlier lines, its parent, or a subagent that it waited for. A subagent that ran as a
 *   gateway's job needs no parent.
 * - In a file of version 1, which has no state: commands but `/compact`, and turns with typed output, a handoff,
 *   steering, a deferred approval, a job's subagent, an abort, a resume, a failed delivery, a refused request, a race
 *   or a supplied call.
 */
export interface SkippedTurn {
  readonly runId: string;
  readonly reason: string;
}

export interface ReplayReport {
  /** Some turn was replayed, none changed, and none was skipped or torn, unless `allowSkipped` is set. */
  readonly passed: boolean;
  /** How many turns, subagents' included. */
  readonly replayed: number;
  readonly changed: readonly ChangedTurn[];
  /** By plugin id: how many of its decisions are new, gone or different. */
  readonly byPlugin: Readonly<Record<string, number>>;
  readonly skipped: readonly SkippedTurn[];
  /** The numbers of the lines that a crash cut short. */
  readonly torn: readonly number[];
}
