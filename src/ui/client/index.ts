// For the browser: keeps an open page in step with its chat. It imports nothing.

export interface FollowOptions {
  /** Default: the global one. Give your own to add credentials. */
  readonly fetch?: typeof fetch;
  /** Hears `undefined` each time that the page is in step, and the error each time that the handler cannot be reached. */
  readonly onSync?: (error?: unknown) => void;
}

/** The part of the AI SDK's `Chat` that `followChat` uses. */
export interface FollowedChat<Message extends { id: string; role: string; parts: unknown; metadata?: unknown }> {
  readonly id: string;
  readonly status: string;
  readonly error: Error | undefined;
  messages: Message[];
  resumeStream(): Promise<void>;
  clearError(): void;
}

/** The part of AG-UI's `HttpAgent` that `followAgUi` uses. */
export interface FollowedAgent {
  readonly url: string;
  readonly headers: Record<string, string>;
  readonly threadId: string;
  readonly isRunning: boolean;
  pendingInterrupts: unknown[];
  runAgent(parameters: { forwardedProps: object }): Promise<unknown>;
}

interface Page<Change> {
  readonly address: string;
  readonly headers?: Record<string, string>;
  isBusy(): boolean;
  /** Whether a request has failed or been given up, so that it needs the chat even if that is as it was. */
  isBehind?(): boolean;
  /** Another value if the person has done something since. */
  state(): unknown;
  show(change: Change): Promise<unknown>;
}

const IDLE_MS = 50;
const RETRY_MS = 2000;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** A browser has few connections to a host, and a tab that nobody looks at should hold none. */
const isHidden = (): boolean => (globalThis as { document?: { hidden: boolean } }).document?.hidden === true;

function follow<Change>(
  page: Page<Change>,
  { fetch: ask = (...request) => fetch(...request), onSync }: FollowOptions,
): () => void {
  let isStopped = false;
  let asking: AbortController | undefined;
  /** The version that the page has. With none, the handler answers at once. */
  let since = '';

  /** Gives nothing if the chat stays as it is, or if the page no longer wants to wait. */
  async function nextChange(): Promise<(Change & { version: string }) | undefined> {
    const { signal } = (asking = new AbortController());
    const isNeedless = (): boolean => page.isBusy() || isHidden() || (since !== '' && page.isBehind?.() === true);
    const watch = setInterval(() => isNeedless() && asking?.abort(), IDLE_MS);
    try {
      const response = await ask(`${page.address}/changes?since=${since}`, { signal, headers: page.headers });
      if (!response.ok) throw new Error(await response.text());
      if (response.status !== 204) return (await response.json()) as Change & { version: string };
      onSync?.();
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      clearInterval(watch);
    }
    return undefined;
  }

  async function step(): Promise<void> {
    if (page.isBusy() || isHidden()) return sleep(IDLE_MS);
    if (page.isBehind?.()) since = '';
    const before = page.state();
    const change = await nextChange();
    // What the person has done meanwhile may not be in it.
    if (!change || isStopped || page.isBusy() || page.state() !== before) return;
    const showing = page.show(change);
    onSync?.();
    await showing;
    since = change.version;
  }

  async function recover(error: unknown): Promise<void> {
    if (isStopped) return;
    // Or the page would hear that the handler is back only when the next wait had ended.
    since = '';
    onSync?.(error);
    await sleep(RETRY_MS);
  }

  async function run(): Promise<void> {
    while (!isStopped) await step().catch(recover);
  }

  void run();
  return () => {
    isStopped = true;
    asking?.abort();
  };
}

/**
 * Loads a chat into the AI SDK's `Chat`, and keeps it in step: with other tabs, with the reply that follows a manager's
 * answer, and after a lost connection. Gives the function that stops it.
 *
 * A message or an edit that did not get through stays last, for as long as `chat.error` is set. To send it again, call
 * `sendMessage({ parts, messageId: id })`, which runs nothing twice. To discard it, call `clearError()`.
 *
 * @example
 * const [chat] = useState(() => new Chat({ id }));
 * const { messages, sendMessage } = useChat({ chat });
 * useEffect(() => followChat(chat), [chat]);
 */
export function followChat<Message extends { id: string; role: string; parts: unknown; metadata?: unknown }>(
  chat: FollowedChat<Message>,
  { api = '/api/chat', ...options }: FollowOptions & { readonly api?: string } = {},
): () => void {
  let handled: Error | undefined;
  let loaded: readonly Message[] = [];
  let shown = chat.messages;

  /** The person has answered some approvals, and the client waits for the rest before it sends any. */
  const isAnswering = (): boolean =>
    chat.messages.some(({ parts }) =>
      (parts as { state?: string }[]).some(({ state }) => state === 'approval-responded'),
    );

  /** The person's message, if it did not get through. */
  function unsent(stored: readonly Message[]): Message | undefined {
    const isRefusal = ({ metadata }: Message): boolean =>
      (Object(metadata) as { status?: unknown }).status === 'rejected';
    const last = chat.messages.findLast((message) => !isRefusal(message));
    if (!chat.error || last?.role !== 'user') return undefined;
    const [had, has, wants] = [loaded, stored, [last]].map((messages) =>
      JSON.stringify(messages.find(({ id }) => id === last.id)?.parts),
    );
    // The handler masks what it is sent, so the sign that an edit has arrived is that the old words have gone.
    return has === undefined || (has === had && has !== wants) ? last : undefined;
  }

  return follow<{ messages: Message[]; resume: boolean }>(
    {
      address: `${api}/${encodeURIComponent(chat.id)}`,
      isBusy: () => chat.status === 'submitted' || chat.status === 'streaming',
      // A request may change the page and not the chat, as a late answer does, or an edit to the same words.
      isBehind: () => chat.error !== handled || (chat.messages !== shown && !isAnswering()),
      state: () => chat.messages,
      async show({ messages, resume }) {
        const kept = unsent(messages);
        const edited = messages.findIndex(({ id }) => id === kept?.id);
        loaded = messages;
        chat.messages = kept ? [...(edited < 0 ? messages : messages.slice(0, edited)), kept] : messages;
        // That is how `fetch` fails when the connection does.
        if (!kept && chat.error instanceof TypeError) chat.clearError();
        handled = chat.error;
        shown = chat.messages;
        if (kept || !resume) return;
        await chat.resumeStream();
        // A stream that gave nothing is asked for again only after a pause.
        if (chat.error && chat.error !== handled && chat.messages === shown) throw chat.error;
        shown = chat.messages;
      },
    },
    options,
  );
}

/** The same for an AG-UI `HttpAgent`. */
export function followAgUi(agent: FollowedAgent, options: FollowOptions = {}): () => void {
  return follow(
    {
      address: `${agent.url}/${encodeURIComponent(agent.threadId)}`,
      headers: agent.headers,
      isBusy: () => agent.isRunning,
      state: () => undefined,
      show() {
        // The client would refuse to run. Those that are still pending come back with the chat.
        agent.pendingInterrupts = [];
        return agent.runAgent({ forwardedProps: { turnstream: 'load' } });
      },
    },
    options,
  );
}

/** What the AI SDK's transport is about to send. */
export interface ChatRequest {
  readonly id: string;
  readonly trigger: string;
  readonly messageId: string | undefined;
  readonly messages: readonly { readonly id: string }[];
  readonly body: object | undefined;
}

/**
 * Makes the AI SDK's transport send only the message that the handler reads. By itself it sends the whole chat each
 * time, with every old attachment, until that is too large for any request.
 *
 * @example
 * new Chat({ id, transport: new DefaultChatTransport({ prepareSendMessagesRequest: withoutHistory }) });
 */
export function withoutHistory({ id, trigger, messageId, messages, body }: ChatRequest): { body: object } {
  const message = messages.find((one) => one.id === messageId) ?? messages.at(-1);
  return { body: { ...body, id, trigger, messageId, messages: [message] } };
}
