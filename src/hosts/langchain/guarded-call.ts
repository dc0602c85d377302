import { AIMessage, coerceMessageLikeToMessage, ToolMessage, type BaseMessageLike } from '@langchain/core/messages';
import type { StructuredTool } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { Command, isCommand, isGraphBubbleUp, isGraphInterrupt } from '@langchain/langgraph';
import type { ToolCallHandler, ToolCallRequest } from 'langchain';
import { lastValueFrom } from 'rxjs';
import type { GuardedTurn, Screened, ToolCall } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { textOf, type Params } from '../../messages/messages.js';
import { isSchema, type JsonSchema, type Schema } from '../../messages/schema.js';
import { parsed } from '../../messages/json.js';
import { withholds, type Guards } from '../context.js';
import { inputFrom, paramsOf } from '../conversation.js';
import { SpanningTurn } from '../spanning-turn.js';
import { guardedWhole, parsedIfStable } from '../values.js';
import { Approval } from './approval.js';
import { blocksOf, contentWith, conversationOf, stopReasonOf } from './messages.js';
import { LAST, ToolRun } from './tool-run.js';

type Output = ToolMessage | Command;
type Call = ToolCall & { readonly toolCallId: string };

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

/** The very message if the guards left it alone. Its artifact is for the app, and needs screening too. */
async function screenedMessage(guard: GuardedTurn, call: Call, given: ToolMessage): Promise<ToolMessage> {
  const content = blocksOf(given);
  const details = given.artifact === undefined ? undefined : parsed(jsonOf(given.artifact));
  const screened = await guard.screen(call, { content, details, isError: given.status === 'error' });
  const { result, status } = screened;
  if (status === 'blocked') return messageFrom(screened);
  const same = alike(result.content, content) && alike(result.details, details);
  return same && result.isError === (given.status === 'error') ? given : messageFrom(screened, given);
}

/** A command has the call's result among the messages of its update. The rest of that is the app's own state. */
async function screened(guard: GuardedTurn, call: Call, output: Output | Error): Promise<Output> {
  if (output instanceof Error) return messageFrom(await guard.screen(call, output));
  if (!isCommand(output)) return screenedMessage(guard, call, output);
  const { graph, resume, goto } = output;
  const fields = Array.isArray(output.update) ? output.update : Object.entries(output.update ?? {});
  const messages = fields.flatMap(([key, value]) => (key === 'messages' ? value : []));
  const given = messages.flatMap(coerced).findLast((one) => one.tool_call_id === call.toolCallId);
  if (!given) return (await guard.screen(call, ''), output);
  const message = await screenedMessage(guard, call, given);
  if (message === given) return output;
  const swap = (one: unknown): unknown => (coerced(one)[0]?.tool_call_id === call.toolCallId ? message : one);
  const update = fields.map(([key, value]): [string, unknown] => [
    key,
    key === 'messages' ? [value].flat().map(swap) : value,
  ]);
  return new Command({ graph, resume, goto, update });
}

/** An update may have a message as plain fields. */
const coerced = (given: unknown): ToolMessage[] =>
  'tool_call_id' in Object(given)
    ? [coerceMessageLikeToMessage(given as BaseMessageLike)].filter((one) => ToolMessage.isInstance(one))
    : [];

/** With `returnDirect`, a result is the reply. */
async function asReply(guard: GuardedTurn, message: ToolMessage): Promise<ToolMessage> {
  const content = await lastValueFrom(guardedWhole(guard, message.text));
  const { id, name, status, tool_call_id } = message;
  return content === message.text ? message : new ToolMessage({ id, name, status, tool_call_id, content });
}

async function run(
  guard: GuardedTurn,
  call: Call,
  params: Params,
  request: ToolCallRequest,
  handler: ToolCallHandler,
): Promise<Output> {
  const tool = request.tool as StructuredTool | undefined;
  const running = new ToolRun(guard, call, params);
  const toolCall = { ...request.toolCall, args: inputFrom(params, request.toolCall.args) as Params };
  const given = { ...request, toolCall, tool: tool && running.standIn(tool) };
  let raw: Output | Error;
  try {
    raw = await handler(given);
  } catch (error) {
    raw = error instanceof Error ? error : new Error(String(error));
  }
  await running.progress.sent;
  if (running.refusal) throw running.refusal.error;
  if (raw instanceof Error && isGraphBubbleUp(raw)) {
    await running.tell(raw);
    throw raw;
  }
  if (
    !running.reached &&
    !(raw instanceof Error) &&
    (isCommand(raw) || raw.status !== 'error') &&
    withholds(guard, 'before_tool_result')
  )
    guard.warn(`Callbacks may hear ${call.toolName} raw: another middleware ran it, since ${LAST}`);
  let output = await screened(guard, call, raw);
  if (tool?.returnDirect && !isCommand(output) && output.status !== 'error') output = await asReply(guard, output);
  await running.tell(raw instanceof Error ? new Error((output as ToolMessage).text) : output);
  return output;
}

/** One call of a tool, from its guards to its screened result. After an interrupt it starts a new turn. */
export async function guardedCall(guards: Guards, request: ToolCallRequest, handler: ToolCallHandler): Promise<Output> {
  const { name, id = '', args } = request.toolCall;
  const { messages } = request.state;
  const { signal } = request.runtime;
  const tool = request.tool as StructuredTool | undefined;
  const call = { toolName: name, toolCallId: id, params: paramsOf(args) };
  const answer = messages.findLast((message) => AIMessage.isInstance(message));
  const claimed = SpanningTurn.claim(guards, id, messages.findLast(({ type }) => type === 'human')?.text ?? '');
  const turn = claimed ?? SpanningTurn.of(guards, conversationOf(messages));
  if (!claimed) turn.awaitResults([{ id, guarded: undefined }]);
  const { guard } = turn;
  const approval = new Approval(guard, call, answer?.tool_calls?.length ?? 1);
  const done = turn.work(id);
  turn.abortOn(signal);
  let goesOn = false;
  try {
    signal?.throwIfAborted();
    if (answer && stopReasonOf(answer)) {
      goesOn = true;
      const content = 'The call did not run, because the answer that made it was cut short.';
      return new ToolMessage({ tool_call_id: id, name, status: 'error', content });
    }
    if (!turn.admitted) await guard.admit(conversationOf(messages));
    const verdict = await approval.verdict({ schema: checkedBy(tool?.schema), resume: !claimed });
    const output =
      verdict.action === 'allow'
        ? await run(guard, call, verdict.params, request, handler).catch(async (error: unknown) => {
            if (isGraphInterrupt(error)) await approval.pause();
            throw error;
          })
        : messageFrom(await guard.screen(call, undefined));
    approval.end();
    goesOn = isCommand(output) ? output.graph !== Command.PARENT : !tool?.returnDirect || output.status === 'error';
    return output;
  } catch (error) {
    if (!isGraphBubbleUp(error)) turn.end({ error });
    throw error;
  } finally {
    done(goesOn ? 'settled' : 'held');
  }
}
