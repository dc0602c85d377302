import { Chat, useChat } from '@ai-sdk/react';
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses as isAnswered } from 'ai';
import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { followChat, withoutHistory } from 'turnstream/ui/client';
import { Bubble, type Message } from './message.js';

// In the address, so that a reload finds the same chat.
location.hash ||= crypto.randomUUID();
const chat = new Chat<Message>({
  id: location.hash.slice(1),
  transport: new DefaultChatTransport({ prepareSendMessagesRequest: withoutHistory }),
  // An approval need not be in the last message: another may be queued behind it.
  sendAutomaticallyWhen: ({ messages }) => messages.some((message) => isAnswered({ messages: [message] })),
});

// `useChat`'s own `stop` only closes the connection, as a reload does.
const stop = () => fetch(`/api/chat/${encodeURIComponent(chat.id)}/stream`, { method: 'DELETE' });

const wordsOf = ({ parts }: Message): string => parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

/** Keeps a list at its end as it grows, unless the reader has scrolled up. */
function useEnd() {
  const list = useRef<HTMLOListElement>(null);
  const lastEnd = useRef(0);
  useLayoutEffect(() => {
    if (!list.current) return;
    const end = list.current.scrollHeight - list.current.clientHeight;
    if (list.current.scrollTop > lastEnd.current - 24) list.current.scrollTop = end;
    lastEnd.current = end;
  });
  return { list, toEnd: () => void (lastEnd.current = 0) };
}

function Page(): ReactNode {
  const { messages, status, error, sendMessage, regenerate, clearError, addToolApprovalResponse } = useChat({ chat });
  /** With a `messageId`, it is an edit of that message. */
  const [draft, setDraft] = useState<{ text: string; messageId?: string }>({ text: '' });
  const [offline, setOffline] = useState(false);
  const { list, toEnd } = useEnd();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => followChat(chat, { onSync: (failure) => setOffline(failure !== undefined) }), []);

  const busy = status === 'submitted' || status === 'streaming';
  const last = messages.at(-1);
  const unsent = error && last?.role === 'user' ? last : undefined;
  const canAct = !busy && !offline && !unsent;
  const canSend = !busy && !unsent && draft.text.trim() !== '';
  // How `fetch` words a lost connection differs from browser to browser.
  const problem = offline ? 'No connection. Trying again…' : error instanceof TypeError ? '' : error?.message;

  function send(): void {
    // Another tab may have taken the edited message away.
    void sendMessage(messages.some(({ id }) => id === draft.messageId) ? draft : { text: draft.text });
    setDraft({ text: '' });
    toEnd();
  }

  return (
    // Each button goes away or is disabled once it is pressed, and would take the focus with it.
    <main data-status={status} onClick={({ target }) => target instanceof HTMLButtonElement && input.current?.focus()}>
      <h1>Ask for a refund, a large refund, a discount or a story</h1>
      <ol ref={list} aria-label="Messages" aria-live="polite" aria-busy={busy} tabIndex={0}>
        {messages.map((message, at) => (
          <li key={message.id} className={message.role} aria-current={message.id === draft.messageId}>
            <Bubble message={message} answer={canAct ? addToolApprovalResponse : undefined} />
            <fieldset disabled={!canAct}>
              {message.role === 'user' && (
                <button onClick={() => setDraft({ text: wordsOf(message), messageId: message.id })}>Edit</button>
              )}
              {message.role === 'assistant' && messages[at - 1]?.role === 'user' && (
                <button onClick={() => void regenerate({ messageId: message.id })}>Regenerate</button>
              )}
            </fieldset>
          </li>
        ))}
      </ol>
      <p role="alert">{problem}</p>
      {unsent && (
        <fieldset>
          <span>Your message may not have arrived.</span>
          {/* Under its own id, so that it runs once even if it did arrive. */}
          <button onClick={() => void sendMessage({ parts: unsent.parts, messageId: unsent.id })}>Send again</button>
          <button disabled={offline} onClick={() => (setDraft({ text: draft.text || wordsOf(unsent) }), clearError())}>
            Take back
          </button>
        </fieldset>
      )}
      {draft.messageId && (
        <fieldset>
          <span>Your edit replaces all that follows.</span>
          <button onClick={() => setDraft({ text: '' })}>Cancel</button>
        </fieldset>
      )}
      <form onSubmit={(event) => (event.preventDefault(), send())}>
        <input
          ref={input}
          aria-label="Message"
          value={draft.text}
          onChange={({ target }) => setDraft({ ...draft, text: target.value })}
          autoFocus
        />
        <button disabled={!canSend}>Send</button>
        <button type="button" disabled={!busy} onClick={() => void stop().catch(() => setOffline(true))}>
          Stop
        </button>
      </form>
    </main>
  );
}

createRoot(document.body.appendChild(document.createElement('div'))).render(<Page />);
