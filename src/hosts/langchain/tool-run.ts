// A tool's run as LangChain's callbacks may hear of it: masked arguments, screened progress and a screened result.
import type { CallbackManagerForToolRun } from '@langchain/core/callbacks/manager';
import type { ToolCall as LangChainCall } from '@langchain/core/messages';
import { getCallbackManagerForConfig } from '@langchain/core/runnables';
import type { StructuredTool } from '@langchain/core/tools';
import type { LangGraphRunnableConfig } from '@langchain/langgraph';
import type { GuardedTurn, ToolCall } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import type { Params } from '../../messages/messages.js';
import { withholds } from '../context.js';
import { paramsOf } from '../conversation.js';
import { Progress } from '../values.js';
import { reportOwnCallbacks, untraced } from './muted.js';

export const LAST = 'guardMiddleware is not the last middleware';

/** A key of `configurable`, which the runs that a tool starts inherit. LangChain keeps one that starts so out of its metadata. */
export const IN_TOOL = '__turnstream_in_tool';

export class ToolRun {
  /** Whether it is the stand-in that was called. */
  reached = false;
  /** Set if a later middleware made the call pass the guards by. */
  refusal?: { readonly error: unknown };
  readonly progress: Progress;
  private heard?: CallbackManagerForToolRun;

  constructor(
    private readonly guard: GuardedTurn,
    private readonly call: ToolCall & { readonly toolCallId: string },
    private readonly allowed: Params,
  ) {
    this.progress = new Progress(guard, call);
  }

  standIn(tool: StructuredTool): StructuredTool {
    reportOwnCallbacks(this.guard, `The tool ${tool.name}`, tool, ['before_tool_result']);
    const invoke = (given: LangChainCall, config: LangGraphRunnableConfig): unknown => this.invoke(tool, given, config);
    return Object.create(tool, { invoke: { value: invoke } }) as StructuredTool;
  }

  async tell(end: unknown): Promise<void> {
    await (end instanceof Error ? this.heard?.handleToolError(end) : this.heard?.handleToolEnd(end));
  }

  private async invoke(tool: StructuredTool, given: LangChainCall, config: LangGraphRunnableConfig): Promise<unknown> {
    const { guard, call, progress, allowed: params } = this;
    const { toolName, toolCallId } = call;
    this.reached = true;
    try {
      if (!alike(paramsOf(given.args), params))
        guard.reportGap(`The arguments of ${toolName} changed after they were judged, since ${LAST}`, { toolName });
    } catch (error) {
      this.refusal = { error };
      throw error;
    }
    // A tool finds its run's settings in either place.
    const start = (own: LangGraphRunnableConfig): unknown => {
      const marked = { ...own, configurable: { ...own.configurable, [IN_TOOL]: true } };
      return tool.invoke(given, { ...marked, config: marked } as LangGraphRunnableConfig);
    };
    if (!withholds(guard, 'before_tool_result')) return start(config);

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
    return untraced(() => start(quiet));
  }
}
