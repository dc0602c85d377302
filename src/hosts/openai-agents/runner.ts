// The SDK tells an agent nothing of its run, and has stored the input before it calls one. So this wraps `Runner.run`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Agent, Runner, RunState, StreamedRunResult, type RunResult } from '@openai/agents-core';
import { open } from '../context.js';
import { callers, Run } from '../run.js';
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
  /** The call that this one was made within. */
  readonly outer?: Entry;
  readonly isSubagent: boolean;
  /** Those of the agent that it starts with, under which its input was masked. */
  readonly first?: AgentGuards;
  readonly runs: Map<AgentGuards, AgentRun>;
}

export class AgentRun extends Run<AgentGuards> {
  constructor(
    guards: AgentGuards,
    readonly entry: Entry,
  ) {
    super(guards, entry.signal, entry.isSubagent);
  }
}

const entries = new AsyncLocalStorage<Entry | undefined>();

export function runOf(guards: AgentGuards): AgentRun {
  const entry = entries.getStore();
  if (!entry) throw new TypeError('The model and the tools of a guarded agent work only in run() or Runner.run()');
  return entry.runs.get(guards) ?? (entry.runs.set(guards, new AgentRun(guards, entry)).get(guards) as AgentRun);
}

async function masked(guards: AgentGuards, input: Given | State): Promise<Given | State> {
  // Not the run's turn, which may be aborted already. What comes of that is for the SDK to say.
  const turn = open(guards);
  if (!(input instanceof RunState)) return maskedInput(turn, input);
  input._originalInput = await maskedInput(turn, input._originalInput);
  input._pendingInput = await maskedItems(turn, input._pendingInput);
  return input;
}

/** `completed` settles only after the reader has gone on, who may flush the hooks and exit. */
function onEnd(result: StreamedRunResult<unknown, AnyAgent>, ended: () => void, cancelled: () => void): void {
  const stream = result as unknown as { _done(): void; _getAbortSignal(): AbortSignal | undefined };
  const done = stream._done.bind(stream);
  stream._done = () => (ended(), done());
  stream._getAbortSignal()?.addEventListener('abort', cancelled, { once: true });
}

const runner = Runner.prototype as unknown as { run: Start };
const start = runner.run;

// On import, so that an app which binds `run` early has this one.
runner.run = function (agent, input, options) {
  const caller = callers.getStore();
  const first = origins.get(input instanceof RunState ? input.currentAgent : agent)?.guards;
  const runs: Entry['runs'] = new Map();
  const outer = entries.getStore();
  const isSubagent = Boolean(caller ?? outer);
  const failed = (error: unknown): void => runs.forEach((run) => run.end(error));
  const ended = (result: Result): void => {
    if (caller && result.interruptions.length > 0) caller.interrupted = true;
    runs.forEach((run) => run.end());
  };
  return entries.run({ runner: this, signal: options?.signal, outer, isSubagent, first, runs }, async () => {
    try {
      const result = await start.call(this, agent, first ? await masked(first, input) : input, options);
      if (!(result instanceof StreamedRunResult)) return (ended(result), result);
      onEnd(
        result,
        () => ended(result),
        () => runs.forEach(({ turn }) => turn.abort()),
      );
      result.completed.then(() => ended(result), failed);
      return result;
    } catch (error) {
      failed(error);
      throw error;
    }
  });
};

type Emit = (type: string, ...given: unknown[]) => boolean;

// A run that is started at another's end, as by a queue, is no part of that one.
for (const emitter of [Runner.prototype, Agent.prototype] as unknown as { emit: Emit }[]) {
  const { emit } = emitter;
  emitter.emit = function (type, ...given) {
    const within = type === 'agent_end' ? entries.getStore()?.outer : entries.getStore();
    return entries.run(within, () => emit.call(this, type, ...given));
  };
}
