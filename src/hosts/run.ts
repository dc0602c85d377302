import { AsyncLocalStorage } from 'node:async_hooks';
import type { Admission, GuardedTurn, Pending, Prompt } from '../guard/index.js';
import { open, SUBAGENT, type Guards } from './context.js';

/** One call of a tool, which may run an agent of its own. */
export interface Caller {
  /** That agent waits for a person. */
  interrupted?: boolean;
  /** What it gives tells of an error. */
  failed?: boolean;
  /** Throws if it may not run one that is not guarded. */
  onUnguarded?: () => void;
}

export const callers = new AsyncLocalStorage<Caller>();

/** One run of an agent, on a host that lets us see where that starts and ends. It is one turn. */
export class Run<Own extends Guards = Guards> {
  readonly turn: GuardedTurn;
  /** Until then, any call is one of an earlier run. */
  modelAsked = false;
  /** What the gate was last shown. */
  prompt?: Prompt;
  private said?: string;

  constructor(
    readonly guards: Own,
    signal: AbortSignal | undefined,
    isSubagent: boolean,
  ) {
    this.turn = open(guards, { signal, ...(isSubagent && SUBAGENT) });
  }

  /** The user says nothing in mid-run. A message that turns up then, such as a summary, may quote what a tool has read. */
  admit(prompt: Prompt): Pending<Admission> {
    if (!this.modelAsked) this.said = prompt.content;
    this.prompt = prompt;
    return this.turn.admit(prompt.content === this.said ? prompt : { ...prompt, trusted: false });
  }

  /** A host makes an error of its own from a model's, and for typed output from a guard's no. The turn knows those better. */
  end(error?: unknown): void {
    this.turn.end(this.turn.outcome.status === 'replied' ? { error } : {});
  }
}
