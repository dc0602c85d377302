import type { Outcome } from '../../agent/events.js';
import { call, messageOf } from './api.js';
import { h } from './dom.js';
import { change, state } from './state.js';
import { refresh } from './sync.js';

let latest = 0;

async function send(form: HTMLFormElement): Promise<void> {
  const box = form.elements.namedItem('content') as HTMLTextAreaElement;
  const sessionKey = (form.elements.namedItem('sessionKey') as HTMLInputElement).value;
  const content = box.value;
  const number = ++latest;
  box.value = '';
  change({ sent: { text: 'Waiting for the reply…' }, awaited: { sessionKey, after: state.runs[0]?.id ?? 0 } });
  try {
    const outcome = (await (await call('api/messages', { sessionKey, content })).json()) as Outcome;
    if (number === latest) change({ sent: { text: outcome.content ?? `The turn ended as ${outcome.status}.` } });
  } catch (error) {
    box.value ||= content;
    change({ sent: { text: `Sending failed: ${messageOf(error)}`, failed: true }, awaited: undefined });
  }
  refresh();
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
