import { call, messageOf } from './api.js';
import { h } from './dom.js';
import { change, state } from './state.js';
import { refresh } from './sync.js';

/** What is read of the gateway's events. */
interface Frame {
  readonly type: string;
  readonly runId?: string;
  readonly status?: string;
  readonly content?: string;
}

let following: ReadableStreamDefaultReader<string> | undefined;

function hear({ type, runId, status, content }: Frame): void {
  if (type === 'accepted') change({ awaited: runId, sent: { text: 'Waiting for the reply…' } });
  if (type === 'done') change({ sent: { text: content ?? `No reply: it is ${status}.` } });
  refresh();
}

/** Only the latest message is followed: a browser has six connections, and turns that wait could take them all. */
async function follow(events: ReadableStream<BufferSource>): Promise<void> {
  following?.cancel().catch(() => undefined);
  const reader = (following = events.pipeThrough(new TextDecoderStream()).getReader());
  let unended = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unended + read.value).split('\n');
    unended = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('data:')) hear(JSON.parse(line.slice('data:'.length)) as Frame);
  }
}

async function send(form: HTMLFormElement): Promise<void> {
  const box = form.elements.namedItem('content') as HTMLTextAreaElement;
  const sessionKey = (form.elements.namedItem('sessionKey') as HTMLInputElement).value;
  const content = box.value;
  box.value = '';
  let accepted = false;
  try {
    const { body } = await call('api/messages', { sessionKey, content, stream: true });
    accepted = true;
    if (body) await follow(body);
  } catch (error) {
    if (!accepted) box.value ||= content;
    const what = accepted ? 'Sent, but the reply did not arrive' : 'Not sent';
    change({ sent: { text: `${what}: ${messageOf(error)}`, failed: true } });
  }
}

function onkeydown(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  (event.target as HTMLTextAreaElement).form?.requestSubmit();
}

function onsubmit(event: SubmitEvent): void {
  event.preventDefault();
  void send(event.target as HTMLFormElement);
}

export function compose(): HTMLElement {
  const { sent } = state;
  return h(
    'form.compose',
    { onsubmit, 'aria-label': 'Send a message' },
    h('output', { 'data-tone': sent?.failed && 'vetoed' }, sent?.text),
    h('textarea', {
      name: 'content',
      rows: 2,
      required: true,
      placeholder: 'Send a message',
      'aria-label': 'Message',
      onkeydown,
    }),
    h('input', { name: 'sessionKey', value: 'inspector', required: true, title: 'Session', 'aria-label': 'Session' }),
    h('button.action.primary', {}, 'Send'),
  );
}
