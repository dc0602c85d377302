// A tool's run as LangChain's callbacks may hear of it: masked arguments, screened progress and a screened result.
import type { CallbackManagerForToolRun } from '@langchain/core/callbacks/manager';
import type { ToolCall as LangChainCall } from '@langchain/core/messages';
import { getCallbackManagerForConfig } from '@langchain/core/runnables';
import type { StructuredTool } from '@langchain/core/tools';
import { GraphInterrupt, isGraphInterrupt, type LangGraphRunnableConfig } from '@langchain/langgraph';
import type { ToolCallHandler, ToolCallRequest } from 'langchain';
import type { GuardedTurn } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { fieldsOf } from '../../messages/json.js';
import type { Params } from '../../messages/messages.js';
import { withholds, type HostCall } from '../context.js';
import { inputFrom, paramsOf } from '../conversation.js';
import { callers, type Caller } from '../run.js';
import { Progress } from '../values.js';
import { APPROVAL } from './approval.js';
import { reportOwnCallbacks, untraced } from './muted.js';

export const LAST = 'guardMiddleware is not the last middleware';

export class ToolRun {
  /** Set if the call would pass the guards by, which fails the run. */
  refusal?: { readonly error: unknown };
  /** Whether it is the stand-in that was called. */
  private reached = false;
  private readonly progress: Progress;
  private heard?: CallbackManagerForToolRun;

  constructor(
    private readonly guard: GuardedTurn,
    private readonly call: HostCall,
  ) {
    this.progress = new Progress(guard, call);
  }

  /** Gives the tool's message or command, or its error. */
  async start(params: Params, request: ToolCallRequest, handler: ToolCallHandler): Promise<unknown> {
    const { guard, call } = this;
    const tool = request.tool as StructuredTool | undefined;
    const invoke = (given: LangChainCall, config: LangGraphRunnableConfig): unknown =>
      this.invoke(tool as StructuredTool, params, given, config);
    // LangGraph would put such a graph's steps into this run's checkpoints, its subgraph streams and LangSmith.
    const unguarded = `The tool ${call.toolName} runs an agent or a graph that has no guardMiddleware`;
    const onUnguarded = (): void => this.check(() => guard.reportGap(unguarded, { toolName: call.toolName }));
    const caller: Caller = withholds(guard, 'before_tool_result') ? { onUnguarded } : {};
    try {
      if (tool) this.check(() => reportOwnCallbacks(guard, `The tool ${tool.name}`, tool, ['before_tool_result']));
      const raw = await callers.run(caller, handler, {
        ...request,
        toolCall: { ...request.toolCall, args: inputFrom(params, request.toolCall.args) as Params },
        tool: tool && (Object.create(tool, { invoke: { value: invoke } }) as StructuredTool),
      });
      if (!this.reached && fieldsOf(raw).status !== 'error' && withholds(guard, 'before_tool_result'))
        guard.warn(`Callbacks may hear ${call.toolName} raw: another middleware ran it, since ${LAST}`);
      return raw;
    } catch (error) {
      if (isGraphInterrupt(error)) return await this.screened(error);
      return error instanceof Error ? error : new Error(String(error));
    } finally {
      // Work that the tool has left running is no part of the call.
      caller.onUnguarded = undefined;
      await this.progress.sent;
    }
  }

  async tell(end: unknown): Promise<void> {
    await (end instanceof Error ? this.heard?.handleToolError(end) : this.heard?.handleToolEnd(end));
  }

  /** What a tool asks is screened as its progress is. An inner agent's approval is as a person may see it already. */
  private async screened({ interrupts }: GraphInterrupt): Promise<Error> {
    const left: GraphInterrupt['interrupts'] = [];
    for (const one of interrupts) {
      if (fieldsOf(one.value).type === APPROVAL) left.push(one);
      else await this.progress.screened((value) => left.push({ ...one, value }))(one.value);
    }
    return left.length < interrupts.length
      ? new Error('What the tool wanted to ask was withheld.')
      : new GraphInterrupt(left);
  }

  private check(report: () => void): void {
    try {
      report();
    } catch (error) {
      this.refusal = { error };
      throw error;
    }
  }

  private async invoke(
    tool: StructuredTool,
    params: Params,
    given: LangChainCall,
    config: LangGraphRunnableConfig,
  ): Promise<unknown> {
    const { guard, call, progress } = this;
    const { toolName, toolCallId } = call;
    this.reached = true;
    const changed = `The arguments of ${toolName} changed after they were judged, since ${LAST}`;
    if (!alike(paramsOf(given.args), params)) this.check(() => guard.reportGap(changed, { toolName }));
    if (!withholds(guard, 'before_tool_result')) return tool.invoke(given, config);

    const manager = await getCallbackManagerForConfig(config);
    const shown = guard.mask({ ...call, params });
    const heard = (this.heard = await manager?.handleToolStart(
      tool.toJSON(),
      shown,
      undefined,
      undefined,
      undefined,
      undefined,
      toolName,
      toolCallId,
    ));
    const listener = {
      awaitHandlers: true,
      handleToolEvent: progress.screened((value) => heard?.handleToolEvent(value)),
      handleCustomEvent: (name: string, raw: unknown) =>
        progress.screened((value) => heard?.getChild().handleCustomEvent?.(name, value, heard.runId))(raw),
    };
    const writer = progress.screened((value) => config.writer?.(value));
    const quiet = { ...config, callbacks: [listener], writer, configurable: { ...config.configurable, writer } };
    // A tool finds its run's settings in either place.
    return untraced(() => tool.invoke(given, { ...quiet, config: quiet } as LangGraphRunnableConfig));
  }
}
