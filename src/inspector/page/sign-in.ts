import { keepToken } from './api.js';
import { h } from './dom.js';
import { change, state } from './state.js';
import { refresh } from './sync.js';

function onsubmit(event: SubmitEvent): void {
  event.preventDefault();
  keepToken((document.getElementById('token') as HTMLInputElement).value.trim());
  change({ connection: 'connecting', problem: undefined });
  refresh();
}

export const signIn = (): HTMLElement =>
  h(
    'main.sign-in',
    {},
    h(
      'form',
      { onsubmit },
      h('label', { for: 'token' }, 'Operator token'),
      h('p.note', {}, 'It is ', h('code', {}, 'gateway.token'), ' in the config. This tab keeps it until it closes.'),
      h('input', { id: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'off' }),
      h('button.action.primary', {}, 'Open'),
      state.problem && h('p.problem', { role: 'alert' }, state.problem),
    ),
  );
