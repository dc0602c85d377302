// The real clients behind one face, so that one set of cases runs on all three.
import { HttpAgent } from '@ag-ui/client';
import { EventSchemas } from '@ag-ui/core/schemas';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { agUiHandler, chatHandler } from 'turnstream/ui';
import { followAgUi, followChat, withoutHistory } from 'turnstream/ui/client';
import { expect, onTestFinished, vi } from 'vitest';

export interface Page {
  /** Each resolves when the client is idle again. */
  send(text: string, files?: { data: string; mimeType: string; name?: string }[]): Promise<void>;
  answer(...approved: boolean[]): Promise<void>;
  /** What a page does when it opens: loads the history, and follows a turn that runs. */
  load(): Promise<void>;
  /** Of the person's messages, the one at this index. */
  edit(at: number, text: string): Promise<void>;
  regenerate(at: number): Promise<void>;
  /** Keeps the page in step, until the function that it gives is called. */
  follow(onSync?: (error?: unknown) => void): () => void;
  busy(): boolean;
  /** Closes the connection. */
  leave(): Promise<void>;
  /** A line for each text, attachment and call that the page would draw. */
  lines(options?: { notes: boolean }): string[];
  asks(): string[];
  ending(): { status?: string; code?: string };
  error(): string | undefined;
  /** Progress and handoffs, in the order they came. */
  notes: unknown[];
  client: any;
}

const outputLine = ({ status, content }) => [status, ...(content ?? []).map(({ text }) => text)].join(' ');

const ERRORS = {
  'The call failed.': 'error',
  'The call was blocked.': 'blocked',
  'The call ran, and its result was withheld.': 'withheld',
  'The call was stopped before it ran.': 'aborted',
  'The call was stopped while it ran. It may have taken effect.': 'interrupted',
  'The approval is no longer pending.': 'cancelled',
  'The approval has expired.': 'expired',
};

const replacedLines = (calls) =>
  calls.map(({ toolName, params, fate }) => `earlier ${toolName} ${JSON.stringify(params)}: ${fate}`);
const noteLine = ({ status }: any = {}) => (status === undefined || status === 'replied' ? [] : [`(${status})`]);

function stateOf(part) {
  if (part.state === 'output-available') return outputLine(part.output);
  if (part.state === 'output-error') return ERRORS[part.errorText] ?? part.errorText;
  return { 'output-denied': 'denied', 'approval-requested': 'asks' }[part.state] ?? 'running';
}

function useChatPage(ai: any, prepareSendMessagesRequest, api: string, id: string, fetch): Page {
  const notes: unknown[] = [];
  const state = {
    status: 'ready',
    error: undefined,
    messages: [] as any[],
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage(at, message) {
      state.messages = state.messages.with(at, structuredClone(message));
      const progress = message.parts.find((part) => part.preliminary)?.output.content[0].text;
      if (progress && !notes.includes(progress)) notes.push(progress);
    },
    snapshot: structuredClone,
  };
  let finished = 0;
  const chat = new (class extends ai.AbstractChat {})({
    id,
    state,
    transport: new ai.DefaultChatTransport({ api, fetch, prepareSendMessagesRequest }),
    sendAutomaticallyWhen: ({ messages }) =>
      messages.some((message) => ai.lastAssistantMessageIsCompleteWithApprovalResponses({ messages: [message] })),
    onData: ({ data }) => notes.push(data),
    onFinish: () => finished++,
  });
  const parts = () => state.messages.flatMap(({ role, parts }) => parts.map((part) => ({ role, ...part })));
  const own = () => state.messages.filter(({ role }) => role === 'user');
  const asks = () => parts().flatMap((part) => (part.state === 'approval-requested' ? part.approval.id : []));
  return {
    client: chat,
    notes,
    asks,
    send: (text, files = []) =>
      chat.sendMessage({
        text,
        files: files.map(({ data, mimeType: mediaType, name: filename }) => {
          return {
            type: 'file',
            mediaType,
            filename,
            url: data.includes(':') ? data : `data:${mediaType};base64,${data}`,
          };
        }),
      }),
    async answer(...approved) {
      const before = finished;
      for (const [at, id] of asks().entries()) await chat.addToolApprovalResponse({ id, approved: approved[at] });
      await until(() => expect(finished).toBe(before + 1));
    },
    async load() {
      chat.messages = await (await fetch(`${api}/${encodeURIComponent(id)}/messages`)).json();
      if (state.messages.length > 0) await ai.validateUIMessages({ messages: state.messages });
      await chat.resumeStream();
    },
    edit: (at, text) => chat.sendMessage({ text, messageId: own()[at].id }),
    regenerate(at) {
      const reply = state.messages[state.messages.indexOf(own()[at]) + 1];
      return chat.regenerate({ messageId: reply?.role === 'assistant' ? reply.id : own()[at].id });
    },
    follow: (onSync) => followChat(chat, { api, fetch, onSync }),
    busy: () => state.status === 'submitted' || state.status === 'streaming',
    leave: () => chat.stop(),
    lines: ({ notes = false } = {} as any) =>
      state.messages.flatMap(({ role, parts, metadata }) => [
        ...parts.flatMap((part) => {
          if (part.type === 'dynamic-tool') return `${part.toolName} ${JSON.stringify(part.input)}: ${stateOf(part)}`;
          if (part.type === 'data-replaced') return replacedLines(part.data.calls);
          if (part.type === 'file') return `file: ${part.url} ${part.filename ?? ''}`.trim();
          return part.type === 'text' && !part.providerMetadata?.turnstream.withdrawn ? `${role}: ${part.text}` : [];
        }),
        ...(notes ? noteLine(metadata) : []),
      ]),
    ending() {
      const { status, code } = state.messages.findLast(({ metadata }) => metadata)?.metadata ?? {};
      return { status, code: code ?? undefined };
    },
    error: () => chat.error?.message,
  };
}

/** `runAgent` puts each stream through the client's verifier. What it only warns of fails the test here. */
function agUiPage(url: string, threadId: string, fetch): Page {
  const warn = vi.spyOn(console, 'warn');
  const logged = vi.spyOn(console, 'error').mockImplementation(() => undefined);
  const invalid: unknown[] = [];
  onTestFinished(() => {
    const warnings = [...warn.mock.calls];
    warn.mockRestore();
    logged.mockRestore();
    expect([...warnings, ...invalid]).toEqual([]);
  });
  const agent = new HttpAgent({ url, threadId, fetch });
  const notes: unknown[] = [];
  let ending, error;
  async function run(parameters = {}) {
    let last;
    ending = error = undefined;
    try {
      await agent.runAgent(parameters, {
        onEvent({ event }: any) {
          last = event;
          if (event.code !== 'abort' && !EventSchemas.safeParse(event).success) invalid.push(event);
          if (event.type === 'CUSTOM') notes.push(event.value.content?.[0].text ?? event.value);
        },
      });
    } catch (thrown: any) {
      // Only a refusal may throw. Anything else is the verifier's verdict.
      if (!/^HTTP \d+/.test(thrown.message)) throw thrown;
      return void (error = thrown.message);
    }
    if (agent.abortController.signal.aborted) return;
    expect(['RUN_FINISHED', 'RUN_ERROR']).toContain(last.type);
    ending = last.result ?? { code: last.code };
    error = last.message;
  }
  const callLine = ({ id, function: call }) => {
    const result: any = agent.messages.find((message: any) => message.toolCallId === id);
    const asks = agent.pendingInterrupts.some(({ toolCallId }) => toolCallId === id);
    return `${call.name} ${call.arguments}: ${asks ? 'asks' : result ? outputLine(JSON.parse(result.content)) : 'running'}`;
  };
  const partLine = (role, { text, source, metadata }) =>
    source
      ? `file: data:${source.mimeType};base64,${source.value} ${metadata?.filename ?? ''}`.trim()
      : `${role}: ${text}`;
  const moveOn = () =>
    run({ resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: 'cancelled' })) });
  function goBack(at: number, change: object) {
    const message = agent.messages.filter(({ role }) => role === 'user').at(at)!;
    agent.setMessages([...agent.messages.slice(0, agent.messages.indexOf(message)), { ...message, ...change }]);
    return moveOn();
  }
  return {
    client: agent,
    notes,
    asks: () => agent.pendingInterrupts.map(({ id }) => id),
    send(text, files = []) {
      const parts = files.map(({ data: value, mimeType, name: filename }) => ({
        type: mimeType.startsWith('image/') ? 'image' : 'document',
        source: { type: value.includes(':') ? 'url' : 'data', value, mimeType },
        ...(filename && { metadata: { filename } }),
      }));
      const content: any = parts.length > 0 ? [...parts, { type: 'text', text }] : text;
      agent.addMessage({ id: crypto.randomUUID(), role: 'user', content });
      return moveOn();
    },
    edit: (at, content) => goBack(at, { content }),
    regenerate: (at) => goBack(at, {}),
    follow: (onSync) => followAgUi(agent, { fetch, onSync }),
    busy: () => agent.isRunning,
    answer: (...approved) =>
      run({
        resume: agent.pendingInterrupts.map(({ id, expiresAt }, at) =>
          new Date(expiresAt!) <= new Date()
            ? { interruptId: id, status: 'cancelled' }
            : { interruptId: id, status: 'resolved', payload: { approved: approved[at] } },
        ),
      }),
    load: () => run(),
    leave: async () => agent.abortRun(),
    lines: ({ notes = false } = {} as any) =>
      agent.messages.flatMap(({ role, content, toolCalls, metadata }: any) => {
        if (metadata?.replacedCalls) return replacedLines(metadata.replacedCalls);
        if (content === '' && metadata) return notes ? noteLine(metadata) : [];
        if (toolCalls) return toolCalls.map(callLine);
        if (role === 'tool') return [];
        return typeof content === 'string' ? `${role}: ${content}` : content.map((part) => partLine(role, part));
      }),
    ending: () => ({ status: ending?.status, code: ending?.code }),
    error: () => error,
  };
}

export const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 5 });

/** One version sends as the manual's page does, and the other as the SDK does by itself. */
export const CLIENTS = {
  'useChat 6': { handlerOf: chatHandler, open: useChatPage.bind(null, ai6, withoutHistory) },
  'useChat 7': {
    handlerOf: (options) => chatHandler({ sdk: 7, ...options }),
    open: useChatPage.bind(null, ai7, undefined),
  },
  'AG-UI': { handlerOf: agUiHandler, open: agUiPage },
};
