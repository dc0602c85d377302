// The SDK asks a tool's `needsApproval`, and then has it `invoke`d. After an interruption it may do either in another process.
import type { FunctionTool, RunContext } from '@openai/agents-core';
import { prepareFunctionToolInput, setFunctionToolPreparedInput } from '@openai/agents-core/utils/internal';
import { defer, firstValueFrom } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { GuardedTurn, Prompt, ToolCall, Verdict } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { textOf, type ModelMessage, type Params } from '../../messages/messages.js';
import type { Schema } from '../../messages/schema.js';
import { STAYS_INSIDE, staysInside } from '../../messages/tool.js';
import type { Became, HostTurn } from '../host-turn.js';
import { untilAborted } from '../streams.js';
import { schemaThat } from '../values.js';
import type { AgentGuards } from './context.js';
import { invokeAs } from './failures.js';
import { runOf, STOPPED, type Caller, type Run } from './run.js';
import { contentOf, outputFrom } from './tool-output.js';

type Details = Parameters<FunctionTool['invoke']>[2];

/** A call that has interrupted its run. */
interface Held {
  /** A resumed run calls the tool before the model, so nothing else would show the gate a prompt. */
  readonly prompt: Prompt;
  /** The ids of the guards' requests. None if the tool itself asks, or the agent that it runs. */
  readonly asked: readonly string[];
  /** The names of its agent's MCP servers. The SDK checks a resumed call's recipient only for a tool that is not wrapped. */
  readonly servers: readonly string[];
}

const HELD = 'held';

/** The tool's own parser, so that final guards and approvers see defaults and transforms. */
const schemaOf = (tool: FunctionTool): Schema =>
  schemaThat(
    (value) => {
      const { result } = prepareFunctionToolInput(tool, jsonOf(value)) ?? {};
      if (result?.success === false) return { issues: [{ message: messageOf(result.error) }] };
      return { value: result ? (result.value as unknown) : value };
    },
    () => tool.parameters,
  );

class Call {
  became: Became = 'judged';
  readonly hosted: HostTurn;
  private readonly turn: GuardedTurn;
  private readonly id: string;
  private held?: Held;

  constructor(
    private readonly run: Run,
    private readonly tool: FunctionTool,
    private readonly servers: readonly string[],
    private readonly context: RunContext,
    private readonly call: ToolCall & { readonly toolCallId: string },
  ) {
    this.hosted = run.turn;
    this.turn = this.hosted.guard;
    this.id = call.toolCallId;
  }

  async needsApproval(): Promise<boolean> {
    const verdict = await this.judge();
    if (verdict.action === 'deny') return false;
    const asks =
      verdict.action === 'ask' || (await this.tool.needsApproval(this.context, verdict.params as never, this.id));
    if (asks) await this.hold(verdict);
    return asks;
  }

  async invoke(details: Details): Promise<unknown> {
    const { turn, call } = this;
    const verdict = await this.takeAnswer(await this.judge());
    // Whether an agent has ended or only waits is known once it has run, and only the first is the call's end.
    const early = 'on' in this.tool && verdict.action === 'allow' ? this.execute(verdict.params, details) : undefined;
    const { output, interrupted } = (await early?.catch(() => undefined)) ?? {};
    if (interrupted) return this.hold(verdict).then(() => output);

    let ran: { readonly output: unknown } | { readonly error: unknown } | undefined;
    const { result } = await turn.runTool(call, async (params) => {
      try {
        const { output, failed } = await (early ?? this.execute(params, details));
        ran = { output };
        return { content: contentOf(output), isError: failed };
      } catch (error) {
        ran = { error };
        throw error;
      }
    });
    this.became = 'settled';
    const text = textOf(result);
    if (!ran) return text;
    if ('error' in ran) throw messageOf(ran.error) === text ? ran.error : new Error(text);
    return turn.hasHandlers('before_tool_result') ? outputFrom(result, ran.output) : ran.output;
  }

  private async judge(): Promise<Verdict> {
    const { run, hosted, turn, call, id } = this;
    if (!hosted.unsettled.includes(id)) {
      this.held = await turn.recall<Held>(HELD, id);
      run.prompt = this.held?.prompt ?? run.prompt;
      hosted.wait([...hosted.unsettled, id], STOPPED);
      if (!this.held && !run.prompt) {
        throw new Error(
          `No call ${id} to ${call.toolName} waits in the session ${turn.ctx.sessionKey}. It has run already, or the run was interrupted under another sessionKey or store`,
        );
      }
      await turn.admit(run.prompt as Prompt);
    }
    this.held ??= turn.memo<Held>(HELD).get(id);
    if (this.held && !alike(this.held.servers, this.servers))
      throw new Error(`The call to ${call.toolName} was interrupted under other MCP servers. Resume it with the same`);
    return turn.judge(call, { schema: schemaOf(this.tool), resume: this.held !== undefined });
  }

  private async hold(verdict: Verdict): Promise<void> {
    const { run, turn, id } = this;
    const { content, systemPrompt, imagesCount } = run.prompt as Prompt;
    const requests = verdict.action === 'ask' ? verdict.requests : [];
    const asked = requests.map((request) => request.id);
    turn.memo<Held>(HELD).set(id, { prompt: { content, systemPrompt, imagesCount }, asked, servers: this.servers });
    await turn.defer(this.call);
    run.guards.requests.set(id, requests);
    this.became = 'held';
    if (run.caller) run.caller.interrupted = true;
  }

  /** The SDK invokes a held call only after a yes, which answers only what the person was asked. */
  private async takeAnswer(verdict: Verdict): Promise<Verdict> {
    const { turn, call, held } = this;
    if (held) forget(this.run.guards, turn, this.id);
    if (verdict.action !== 'ask') return verdict;
    if (verdict.requests.every(({ id }) => held?.asked.includes(id))) {
      // Only `alwaysApprove` approves a call that was never made.
      const always =
        this.context.isToolApproved({ toolName: call.toolName, callId: crypto.randomUUID() }) &&
        verdict.requests.every(({ allowedDecisions }) => allowedDecisions.includes('allow-always'));
      return turn.answer(call, always ? 'allow-always' : 'allow-once');
    }
    turn.warn(
      `A call to ${call.toolName} was denied: a guard has a new question, and the SDK does not interrupt for a call that it takes for approved`,
    );
    return verdict;
  }

  private async execute(params: Params, given: Details): Promise<Caller & { output: unknown }> {
    const { tool, context } = this;
    const [input, details, caller] = [jsonOf(params), given ?? {}, { interrupted: false, failed: false }];
    // They were parsed as they were judged, and a transform must not apply twice.
    const prepared = prepareFunctionToolInput(tool, input);
    if (prepared) setFunctionToolPreparedInput(details, { ...prepared, result: { success: true, value: params } });
    const withholds = this.turn.hasHandlers('before_tool_result');
    const output$ = defer(async () => invokeAs(caller, withholds, () => tool.invoke(context, input, details)));
    return { output: await firstValueFrom(output$.pipe(untilAborted(details.signal))), ...caller };
  }
}

function forget(guards: AgentGuards, turn: GuardedTurn, id: string): void {
  turn.memo<Held>(HELD).set(id, undefined);
  guards.requests.delete(id);
}

/** The SDK tells no tool of a rejection. A held call with a result that it never gave has had one. */
export async function takeRejections(
  guards: AgentGuards,
  turn: GuardedTurn,
  messages: readonly ModelMessage[],
): Promise<void> {
  for (const { toolName, toolCallId } of messages.filter((message) => message.role === 'toolResult')) {
    if (!turn.memo<Held>(HELD).get(toolCallId)) continue;
    forget(guards, turn, toolCallId);
    await turn.answer({ toolName, toolCallId, params: {} }, 'deny');
  }
}

export function guardedTool(guards: AgentGuards, tool: FunctionTool, servers: readonly string[]): FunctionTool {
  async function during<Value>(
    context: RunContext,
    params: unknown,
    id: string | undefined,
    step: (call: Call) => Promise<Value>,
    signal?: AbortSignal,
  ): Promise<Value> {
    const given = { toolName: tool.name, toolCallId: id ?? crypto.randomUUID(), params: params as Params };
    const call = new Call(
      runOf(guards, context),
      tool,
      servers,
      context,
      STAYS_INSIDE in tool ? staysInside(given) : given,
    );
    const done = call.hosted.work(given.toolCallId);
    try {
      return await step(call);
    } catch (error) {
      // The SDK goes on after a tool's timeout, which it tells of by the signal.
      if (!signal?.aborted) call.hosted.end({ error });
      throw error;
    } finally {
      done(call.became);
    }
  }
  const { customDataExtractor: extract } = tool;
  return {
    ...tool,
    // It is given the restored arguments and an MCP server's whole result, and what it takes is stored with the run.
    ...(extract && {
      async customDataExtractor(given) {
        const params = (await extract(given)) as Params | undefined;
        return params && runOf(guards, given.runContext).turn.guard.mask({ toolName: tool.name, params });
      },
    }),
    needsApproval: (context, params, id) => during(context, params, id, (call) => call.needsApproval()),
    invoke: (context, input, details) =>
      during(context, JSON.parse(input), details?.toolCall?.callId, (call) => call.invoke(details), details?.signal),
  };
}
