import { AsyncResource } from 'node:async_hooks';
import { AIMessage, ToolMessage, type BaseMessage } from '@langchain/core/messages';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { isCommand, isGraphBubbleUp, isGraphInterrupt, type Command } from '@langchain/langgraph';
import type { ToolCallHandler, ToolCallRequest } from 'langchain';
import { lastValueFrom } from 'rxjs';
import type { GuardedTurn, Screened } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { textOf, type Params, type ToolResultMessage } from '../../messages/messages.js';
import { isSchema, type JsonSchema, type Schema } from '../../messages/schema.js';
import { fieldsOf, parsed } from '../../messages/json.js';
import type { HostCall } from '../context.js';
import { paramsOf } from '../conversation.js';
import type { Run } from '../run.js';
import { guardedWhole, parsedIfStable } from '../values.js';
import { Approval } from './approval.js';
import { blocksOf, contentWith, promptOf, stopReasonOf } from './messages.js';
import { ToolRun } from './tool-run.js';
import { messagesIn, withMessages } from './update.js';

type Output = ToolMessage | Command;

function checkedBy(schema: unknown): Schema | undefined {
  if (!schema) return undefined;
  const input = (): JsonSchema => ({ ...toJsonSchema(schema as never) });
  return parsedIfStable(isSchema(schema) ? schema['~standard'].validate : (value) => ({ value }), input);
}

const messageFrom = ({ result }: Screened, given?: ToolMessage): ToolMessage =>
  new ToolMessage({
    tool_call_id: result.toolCallId,
    name: result.toolName,
    status: result.isError ? 'error' : 'success',
    content: given ? contentWith(given, result) : textOf(result),
    artifact: result.details,
    ...(given && { id: given.id, metadata: given.metadata }),
  });

/** What the guards are shown of it. Its artifact is for the app, and needs screening too. */
const shownOf = (given: ToolMessage): Pick<ToolResultMessage, 'content' | 'details' | 'isError'> => ({
  content: blocksOf(given),
  details: given.artifact === undefined ? undefined : parsed(jsonOf(given.artifact)),
  isError: given.status === 'error',
});

/** The very message if the guards left it alone. */
function messageLeft(screened: Screened, given: ToolMessage): ToolMessage {
  const { content, details, isError } = screened.result;
  if (screened.status === 'blocked') return messageFrom(screened);
  return alike({ content, details, isError }, shownOf(given)) ? given : messageFrom(screened, given);
}

/** With `returnDirect`, a result is the reply. */
async function asReply(guard: GuardedTurn, message: ToolMessage): Promise<ToolMessage> {
  const content = await lastValueFrom(guardedWhole(guard, message.text));
  const { id, name, status, tool_call_id } = message;
  return content === message.text ? message : new ToolMessage({ id, name, status, tool_call_id, content });
}

/** A command has the call's result among its messages. */
function resultIn(output: Output, id: string): ToolMessage | undefined {
  if (!isCommand(output)) return output;
  return messagesIn(output).findLast((one): one is ToolMessage => fieldsOf(one).tool_call_id === id);
}

/** The rest of a command is the app's own state. */
function commandWith(command: Command, message: ToolMessage): Command {
  const swap = (one: BaseMessage): BaseMessage => (fieldsOf(one).tool_call_id === message.tool_call_id ? message : one);
  return withMessages(command, messagesIn(command).map(swap)) as Command;
}

/** Runs a call that has been judged. */
async function outputOf(
  guard: GuardedTurn,
  call: HostCall,
  approval: Approval,
  request: ToolCallRequest,
  handler: ToolCallHandler,
): Promise<Output> {
  const running = new ToolRun(guard, call);
  let raw: unknown;
  let ran: { readonly output: Output; readonly given?: ToolMessage } | undefined;
  const execute = async (params: Params): Promise<unknown> => {
    raw = await running.start(params, request, handler);
    if (isGraphInterrupt(raw)) approval.pause();
    if (isGraphBubbleUp(raw)) return '';
    if (raw instanceof Error) throw raw;
    const output = raw as Output;
    const given = resultIn(output, call.toolCallId);
    const shown = given ? shownOf(given) : '';
    ran = { output, given };
    return shown;
  };
  const screened = await guard.runTool(call, AsyncResource.bind(execute), { pauses: () => isGraphInterrupt(raw) });
  if (running.refusal) throw running.refusal.error;
  if (isGraphBubbleUp(raw)) {
    await running.tell(raw);
    throw raw;
  }

  const { output: own, given } = ran ?? {};
  const message = given ? messageLeft(screened, given) : messageFrom(screened);
  let output: Output = message;
  if (isCommand(own)) output = !given || message === given ? own : commandWith(own, message);
  else if (fieldsOf(request.tool).returnDirect && message.status !== 'error') output = await asReply(guard, message);
  await running.tell(raw instanceof Error ? new Error(message.text) : output);
  return output;
}

/** One call of a tool, from its guards to its screened result. */
export async function guardedCall(run: Run, request: ToolCallRequest, handler: ToolCallHandler): Promise<Output> {
  const { name, id = '', args } = request.toolCall;
  const { messages } = request.state;
  const answer = messages.findLast((message) => AIMessage.isInstance(message));
  if (answer && stopReasonOf(answer)) {
    const content = 'The call did not run, because the answer that made it was cut short.';
    return new ToolMessage({ tool_call_id: id, name, status: 'error', content });
  }
  const [guard, resume] = [run.turn, !run.modelAsked];
  const call = { toolName: name, toolCallId: id, params: paramsOf(args) };
  const approval = new Approval(guard, call, answer?.tool_calls?.length ?? 1);
  if (resume) await run.admit(promptOf(messages));
  await approval.seek({ schema: checkedBy(fieldsOf(request.tool).schema), resume });
  const output = await outputOf(guard, call, approval, request, handler);
  approval.end();
  return output;
}
