// The SDK asks a tool's `needsApproval`, and then has it `invoke`d. After an interruption it may do either in another process.
import { AsyncResource } from 'node:async_hooks';
import type { FunctionTool, RunContext } from '@openai/agents-core';
import { prepareFunctionToolInput, setFunctionToolPreparedInput } from '@openai/agents-core/utils/internal';
import { defer, firstValueFrom } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import type { ApprovalRequest, GuardedTurn, Prompt, Verdict } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { textOf, type ModelMessage, type Params } from '../../messages/messages.js';
import type { Schema } from '../../messages/schema.js';
import { STAYS_INSIDE, staysInside } from '../../messages/tool.js';
import { INTERRUPTED } from '../../sessions/transcript.js';
import type { HostCall } from '../context.js';
import type { Caller } from '../run.js';
import { untilAborted } from '../streams.js';
import { schemaThat } from '../values.js';
import type { AgentGuards } from './context.js';
import { invokeAs } from './failures.js';
import { runOf, type AgentRun } from './runner.js';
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
  private readonly turn: GuardedTurn;
  private readonly id: string;
  private held?: Held;

  constructor(
    private readonly run: AgentRun,
    private readonly tool: FunctionTool,
    private readonly servers: readonly string[],
    private readonly context: RunContext,
    private readonly call: HostCall,
  ) {
    this.turn = run.turn;
    this.id = call.toolCallId;
  }

  async needsApproval(): Promise<boolean> {
    const verdict = await this.judge();
    if (verdict.action === 'deny') return false;
    if (verdict.action === 'allow' && !(await this.tool.needsApproval(this.context, verdict.params as never, this.id)))
      return false;
    this.hold(verdict.action === 'ask' ? verdict.requests : []);
    await this.turn.defer(this.call);
    return true;
  }

  async invoke(details: Details): Promise<unknown> {
    const { turn, call, tool } = this;
    await this.takeAnswer(await this.judge());
    const caller: Caller = {};
    // Only an agent's tool has `on`, and only its interruptions become the caller's.
    const pauses = (): boolean => caller.interrupted === true && 'on' in tool;
    let ran: { readonly output: unknown } | { readonly error: unknown } | undefined;
    const execute = async (params: Params): Promise<unknown> => {
      try {
        ran = { output: await this.execute(params, caller, details) };
        if (pauses()) this.hold([]);
        return { content: contentOf(ran.output), isError: caller.failed };
      } catch (error) {
        ran = { error };
        throw error;
      }
    };
    const { result, status } = await turn.runTool(call, AsyncResource.bind(execute), { pauses });
    const text = textOf(result);
    if (!ran) return text;
    if ('error' in ran) throw messageOf(ran.error) === text ? ran.error : new Error(text);
    return status !== 'deferred' && turn.hasHandlers('before_tool_result')
      ? outputFrom(result, ran.output)
      : ran.output;
  }

  private async judge(): Promise<Verdict> {
    const { run, turn, call, id } = this;
    const resume = !run.modelAsked;
    const held = (this.held = resume ? await turn.recall<Held>(HELD, id) : undefined);
    if (resume && !held) {
      throw new Error(
        `No call ${id} to ${call.toolName} waits in the session ${turn.ctx.sessionKey}. It has run already, or the run was interrupted under another sessionKey or store`,
      );
    }
    if (held && !alike(held.servers, this.servers))
      throw new Error(`The call to ${call.toolName} was interrupted under other MCP servers. Resume it with the same`);
    if (held) await run.admit(held.prompt);
    return turn.judge(call, { schema: schemaOf(this.tool), resume });
  }

  private hold(requests: readonly ApprovalRequest[]): void {
    const { run, turn, id } = this;
    const { content, systemPrompt, imagesCount } = run.prompt as Prompt;
    const asked = requests.map((request) => request.id);
    turn.memo<Held>(HELD).set(id, { prompt: { content, systemPrompt, imagesCount }, asked, servers: this.servers });
    run.guards.requests.set(id, requests);
  }

  /** The SDK invokes a held call only after a yes, which answers only what the person was asked. */
  private async takeAnswer(verdict: Verdict): Promise<void> {
    const { turn, call, held } = this;
    if (held) forget(this.run.guards, turn, this.id);
    if (verdict.action !== 'ask') return;
    if (verdict.requests.every(({ id }) => held?.asked.includes(id))) {
      // Only `alwaysApprove` approves a call that was never made.
      const always =
        this.context.isToolApproved({ toolName: call.toolName, callId: crypto.randomUUID() }) &&
        verdict.requests.every(({ allowedDecisions }) => allowedDecisions.includes('allow-always'));
      await turn.answer(call, always ? 'allow-always' : 'allow-once');
      return;
    }
    turn.warn(
      `A call to ${call.toolName} was denied: a guard has a new question, and the SDK does not interrupt for a call that it takes for approved`,
    );
  }

  private execute(params: Params, caller: Caller, details: Details = {}): Promise<unknown> {
    const { tool, context } = this;
    const input = jsonOf(params);
    // They were parsed as they were judged, and a transform must not apply twice.
    const prepared = prepareFunctionToolInput(tool, input);
    if (prepared) setFunctionToolPreparedInput(details, { ...prepared, result: { success: true, value: params } });
    const withholds = this.turn.hasHandlers('before_tool_result');
    const output$ = defer(async () => invokeAs(caller, withholds, () => tool.invoke(context, input, details)));
    return firstValueFrom(output$.pipe(untilAborted(details.signal)));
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
  /** A step that an abort cuts short gives `instead`. If it threw, the SDK would fail the run, and not just end it. */
  async function during<Value>(
    context: RunContext,
    params: unknown,
    id: string | undefined,
    step: (call: Call) => Promise<Value>,
    instead: Value,
  ): Promise<Value> {
    const run = runOf(guards);
    const call = { toolName: tool.name, toolCallId: id ?? crypto.randomUUID(), params: params as Params };
    try {
      return await step(new Call(run, tool, servers, context, STAYS_INSIDE in tool ? staysInside(call) : call));
    } catch (error) {
      if (run.turn.outcome.status === 'aborted') return instead;
      throw error;
    }
  }
  const { customDataExtractor: extract } = tool;
  return {
    ...tool,
    // It is given the restored arguments and an MCP server's whole result, and what it takes is stored with the run.
    ...(extract && {
      async customDataExtractor(given) {
        const params = (await extract(given)) as Params | undefined;
        return params && runOf(guards).turn.mask({ toolName: tool.name, params });
      },
    }),
    needsApproval: (context, params, id) => during(context, params, id, (call) => call.needsApproval(), false),
    invoke: (context, input, details) =>
      during(context, JSON.parse(input), details?.toolCall?.callId, (call) => call.invoke(details), INTERRUPTED),
  };
}
