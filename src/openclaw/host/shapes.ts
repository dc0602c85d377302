// Where OpenClaw's plugins expect another shape than the core's.
import { isThenable } from '../../async/wait.js';
import { copy } from '../../hooks/copy.js';
import type { PromptEvent } from '../../hooks/events.js';
import { alike } from '../../hooks/trace.js';
import type { HookContext } from '../../messages/context.js';
import { textOf } from '../../messages/messages.js';
import { workspaceDirOf } from '../config.js';
import type { Host } from './host.js';

export type AnyHandler = (event: unknown, ctx: HookContext) => unknown;

/** The context with OpenClaw's further names, as a plain object that the plugin may write to. */
export function openClawContext<Context extends HookContext>(host: Host, ctx: Context): Context {
  const { signal, channel, metadata } = ctx;
  const { provider, model } = host.defaultModel ?? {};
  return {
    workspaceDir: workspaceDirOf(host, ctx.agentId),
    messageProvider: channel,
    messageChannel: channel,
    modelProviderId: provider,
    modelId: model,
    ...ctx,
    metadata: copy(metadata),
    signal,
    abortSignal: signal,
  };
}

/** The oldest plugins read the conversation, up to and with this prompt, as plain text. */
function withPlainMessages(event: PromptEvent): object {
  const { prompt, messages = [] } = event as Partial<PromptEvent>;
  const said = messages.flatMap((message) =>
    message.role === 'user' || message.role === 'assistant' ? { role: message.role, content: textOf(message) } : [],
  );
  return { ...event, context: { messages: [...said, { role: 'user', content: prompt }] } };
}

/** In OpenClaw a Sync handler holds the message itself, so a redactor may edit it in place and answer with no message. */
function writing(handler: AnyHandler): AnyHandler {
  return (event, ctx) => {
    const own = copy(event) as { message: unknown };
    const answer = handler(own, ctx);
    if (typeof answer === 'string') return { message: answer };
    if (isThenable(answer) || alike(own.message, (event as typeof own).message)) return answer;
    // An answer such as `{ block: false }` must not undo the edit.
    const fields = (answer ?? {}) as { message?: unknown };
    return typeof fields === 'object' ? { ...fields, message: fields.message ?? own.message } : answer;
  };
}

function withOwnEvent(hook: string, handler: AnyHandler): AnyHandler {
  if (hook === 'tool_result_persist' || hook === 'before_message_write') return writing(handler);
  if (hook === 'before_agent_start') return (event, ctx) => handler(withPlainMessages(copy(event as PromptEvent)), ctx);
  // Stored messages are frozen, and plugins sort and reverse the lists that they are given.
  return (event, ctx) => handler(copy(event), ctx);
}

export function openClawHandler(host: Host, hook: string, handler: AnyHandler, final = false): AnyHandler {
  const call = final ? handler : withOwnEvent(hook, handler);
  const more = hook.startsWith('gateway_') ? { config: host.configForPlugins } : undefined;
  return (event, ctx) => call(event, Object.assign(openClawContext(host, ctx), more));
}
