import { AsyncLocalStorage } from 'node:async_hooks';
import type { GuardedTurn } from '../guard/index.js';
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

/** One run of an agent, on a host that lets us see where that starts and ends. */
export class Run<Own extends Guards = Guards> {
  /** Until its model is asked, any call is one of an earlier run. */
  resumes = true;
  private current?: GuardedTurn;

  constructor(
    readonly guards: Own,
    private readonly signal: AbortSignal | undefined,
    private readonly caller: Caller | undefined,
  ) {}

  /** A model call that is given up aborts the turn, and the host may then try again. */
  get turn(): GuardedTurn {
    const { guards, signal, caller } = this;
    if (!this.current || this.current.ended) this.current = open(guards, { signal, ...(caller && SUBAGENT) });
    return this.current;
  }

  /** A host makes an error of its own from a model's, and for typed output from a guard's no. The turn knows those better. */
  end(error?: unknown): void {
    this.current?.end(this.current.outcome.status === 'replied' ? { error } : {});
  }

  abort(): void {
    this.current?.abort();
  }
}
