// The SDK tells an agent nothing of its run, and has stored the input before it calls one. So this wraps `Runner.run`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Runner, RunState, StreamedRunResult, type RunResult } from '@openai/agents-core';
import type { Prompt } from '../../guard/index.js';
import { callers, Run, type Caller } from '../run.js';
import { origins, type AgentGuards, type AnyAgent } from './context.js';
import { maskedInput, maskedItems, type Given } from './conversation.js';

type State = RunState<unknown, AnyAgent>;
type Result = RunResult<unknown, AnyAgent> | StreamedRunResult<unknown, AnyAgent>;
type Start = (
  this: Runner,
  agent: AnyAgent,
  input: Given | State,
  options?: { signal?: AbortSignal },
) => Promise<Result>;

/** One call of `Runner.run`. An agent that is not guarded may hand off to several that are, each under its own guards. */
interface Entry {
  readonly runner: Runner;
  readonly signal?: AbortSignal;
  readonly caller?: Caller;
  readonly runs: Map<AgentGuards, AgentRun>;
}

export class AgentRun extends Run<AgentGuards> {
  /** What the gate was last shown. */
  prompt?: Prompt;
  readonly runner: Runner;

  constructor(guards: AgentGuards, { runner, signal, caller }: Entry) {
    super(guards, signal, caller);
    this.runner = runner;
  }
}

const entries = new AsyncLocalStorage<Entry>();

export function runOf(guards: AgentGuards): AgentRun {
  const entry = entries.getStore();
  if (!entry) throw new TypeError('The model and the tools of a guarded agent work only in run() or Runner.run()');
  return entry.runs.get(guards) ?? (entry.runs.set(guards, new AgentRun(guards, entry)).get(guards) as AgentRun);
}

async function masked(agent: AnyAgent, input: Given | State): Promise<Given | State> {
  const guards = origins.get(input instanceof RunState ? input.currentAgent : agent)?.guards;
  if (!guards) return input;
  const { turn } = runOf(guards);
  if (!(input instanceof RunState)) return maskedInput(turn, input);
  input._originalInput = await maskedInput(turn, input._originalInput);
  input._pendingInput = await maskedItems(turn, input._pendingInput);
  return input;
}

const runner = Runner.prototype as unknown as { run: Start };
const start = runner.run;

// On import, so that an app which binds `run` early has this one.
runner.run = function (agent, input, options) {
  const entry: Entry = { runner: this, signal: options?.signal, caller: callers.getStore(), runs: new Map() };
  const failed = (error: unknown): void => entry.runs.forEach((run) => run.end(error));
  const ended = (result: Result): void => {
    if (entry.caller && result.interruptions.length > 0) entry.caller.interrupted = true;
    const cancelled = result instanceof StreamedRunResult && result.cancelled;
    entry.runs.forEach((run) => (cancelled ? run.abort() : run.end()));
  };
  return entries.run(entry, async () => {
    try {
      const result = await start.call(this, agent, await masked(agent, input), options);
      if (result instanceof StreamedRunResult) result.completed.then(() => ended(result), failed);
      else ended(result);
      return result;
    } catch (error) {
      failed(error);
      throw error;
    }
  });
};
