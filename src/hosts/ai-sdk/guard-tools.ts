import { lastValueFrom } from 'rxjs';
import type { GuardedTurn } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { isSdkTool, type ModelOutput, type SdkTool, type Shape } from '../../messages/sdk-tool.js';
import { fieldsOf, isFields } from '../../messages/json.js';
import { checkGuards, guardOnce, ONE_USER, RUNS_ELSEWHERE, type GuardContext, type Guards } from '../context.js';
import { streamOf } from '../streams.js';
import { GuardedTool, type CallOptions } from './guarded-tool.js';
import { withOneReading } from './input-schema.js';
import { HOST, runsGuarded } from './marks.js';
import { forMastra } from './mastra-tool.js';
import { isOfMastra, MASTRA, runOnMastra } from './mastra.js';

interface Markable extends Shape {
  readonly args?: object;
  readonly providerOptions?: object;
}

/** For an output from an earlier request. A guard may have left text in place of what the tool's function takes. */
async function modelOutputOf(tool: Shape, given: object): Promise<ModelOutput | undefined> {
  try {
    return await tool.toModelOutput?.(given);
  } catch (error) {
    // Mastra gives the output itself.
    const output: unknown = isFields(given) ? given.output : given;
    if (typeof output !== 'string') throw error;
    return { type: 'text', value: output };
  }
}

function guardTool(guards: Guards, checks: GuardedTurn, name: string, tool: Markable): Markable {
  const mark = { ...(tool.args ?? tool.providerOptions) };
  const marked = { ...tool, [tool.args ? 'args' : 'providerOptions']: mark };
  runsGuarded.set(mark, tool.execute !== undefined);
  if (!tool.execute) {
    checks.reportGap(`The tool ${name} ${RUNS_ELSEWHERE}`, { toolName: name });
    return marked;
  }
  const guarded = new GuardedTool(guards, name, tool);
  // The SDK looks at once whether it was given an iterable, and the tool may not be called before its guards.
  const streams = Object.prototype.toString.call(tool.execute) === '[object AsyncGeneratorFunction]';
  // An app may call a tool itself, with none of the SDK's options.
  const execute = (input: unknown, options?: object): unknown => {
    if (isOfMastra(options)) return runOnMastra({ ...guards, host: MASTRA }, name, tool, input, options);
    const outputs$ = guarded.run(input, { toolCallId: crypto.randomUUID(), messages: [], ...options }, streams);
    return streams ? streamOf(outputs$) : lastValueFrom(outputs$);
  };
  guardOnce(guards.hooks, `The tool ${name}`, tool.execute, execute);
  return {
    ...marked,
    ...forMastra(guards, name, tool),
    // One of Mastra's may have none.
    inputSchema: (tool as Partial<Shape>).inputSchema
      ? withOneReading(tool.inputSchema, (input) => checks.hides(input))
      : tool.inputSchema,
    needsApproval: (input, options) => guarded.needsApproval(input, options as CallOptions),
    execute,
    ...(tool.toModelOutput && {
      toModelOutput(given) {
        return (
          guarded.forModel.get(fieldsOf(given).input as object) ?? (modelOutputOf(tool, given) as Promise<ModelOutput>)
        );
      },
    }),
  };
}

/**
 * Puts `before_tool_call`, approvals, `before_tool_result` and `after_tool_call` around tools of the AI SDK, 6 or 7, or
 * of Mastra.
 *
 * Arguments:
 * - The SDK parses the input before any guard sees it, and a call that it refuses fires no point. An input that is no
 *   object is `params.input` to handlers.
 * - A rewrite must fit the schema too, but is not transformed again. So if the schema changes a type, as from a string
 *   to a `Date`, no rewrite fits. The SDK's `tool-call` part still shows the model's arguments.
 * - Under `redact`, the page gets them masked. A tool that the client runs gets real values if it may have them. If
 *   not, its call is renamed `refused_<tool>`.
 *
 * Results:
 * - One that the guards leave alone is the very value. A rewritten one is parsed if it is still JSON, so a `Date` comes
 *   back as a string.
 * - With `toModelOutput`, `before_tool_result` gets what the model will read as `content`, and the output as `details`.
 *   On Mastra, `toModelOutput` is given the screened output.
 * - Each value of an `async *execute` is screened, as is what a tool of Mastra's writes or suspends itself with. If
 *   `execute` is a plain function that returns an iterable, only its last value is passed on.
 *
 * Approvals:
 * - The AI SDK's client shows the model's arguments. Those that will run are in `approval_requested`.
 * - The SDK tells a tool no system prompt. So the gate is asked before an approved call runs, and again with that
 *   prompt.
 * - In version 7, a call that `toolApproval` lets through and a guard wants approved goes to `ctx.approve`, or is
 *   denied.
 * - Mastra's `tool-call-approval` has the arguments that will run, and any process with Mastra's storage can answer it.
 * - Mastra asks a tool's `requireApproval`, and `requireToolApproval`, before any guard, so a person may be asked
 *   twice. Under `redact`, a tool's function gets the real values, and the run's gets placeholders.
 * - A tool that suspends itself is judged again on resuming. It counts once.
 *
 * @example
 * streamText({ model: guardModel(hooks, model, ctx), tools: guardTools(hooks, tools, ctx), prompt });
 */
export function guardTools<Given extends Readonly<Record<string, Partial<SdkTool>>>, Own>(
  hooks: Hooks<Own>,
  tools: Given,
  ctx: GuardContext = ONE_USER,
): Given {
  if (!isFields(tools) || isSdkTool(tools))
    throw new TypeError('guardTools takes an object of tools by name, such as { weather }');
  const guards = { hooks: hooks as Hooks, ctx, host: HOST };
  const checks = checkGuards('guardTools', guards);
  const guarded = Object.entries<unknown>(tools).map(([name, tool]) => {
    if (isSdkTool(tool)) return [name, guardTool(guards, checks, name, tool as Shape)];
    throw new TypeError(
      `guardTools takes what the AI SDK's tool() gives, and ${JSON.stringify(name)} has no inputSchema`,
    );
  });
  return Object.fromEntries(guarded) as Given;
}
