import { approvals } from './approvals.js';
import { compose } from './compose.js';
import { details } from './details.js';
import { h, type Child } from './dom.js';
import { pipelineView } from './pipeline-view.js';
import { runList } from './run-list.js';
import { chosenMark, runView } from './run-view.js';
import { signIn } from './sign-in.js';
import { change, state, type State } from './state.js';
import { refresh } from './sync.js';

function tabButton(tab: State['tab'], label: string): HTMLElement {
  const onclick = (): void => {
    change({ tab });
    refresh();
  };
  return h('button', { 'aria-current': state.tab === tab && 'page', onclick }, label);
}

function controls(): Child {
  const { connection, capturing, problem } = state;
  const live = connection === 'live';
  return [
    h('nav', { 'aria-label': 'Views' }, tabButton('runs', 'Runs'), tabButton('pipeline', 'Pipeline')),
    h('span.capture', { 'data-tone': capturing && 'waiting' }, `Payload capture ${capturing ? 'on' : 'off'}`),
    h(
      'span.connection',
      { role: 'status', 'data-tone': live ? 'ok' : 'vetoed' },
      live ? 'Live' : `Reconnecting: ${problem}`,
    ),
  ];
}

function workspace(): HTMLElement {
  const { tab, run, pipeline } = state;
  return h(
    'div.workspace',
    { 'data-tab': tab },
    h('div.sidebar', {}, runList(), compose()),
    approvals(),
    h('main.stage', { id: 'stage' }, tab === 'runs' ? runView(run) : pipelineView(pipeline)),
    tab === 'runs' && details(run, run && chosenMark(run)),
  );
}

export function app(): HTMLElement {
  const { connection } = state;
  const open = connection === 'live' || connection === 'lost';
  const name = h('h1', {}, h('img', { src: 'inspector/icon.svg', alt: '' }), 'turnstream ', h('span', {}, 'inspector'));
  return h(
    'body',
    {},
    h('header.top', {}, name, open && controls()),
    open ? workspace() : connection === 'locked' && signIn(),
  );
}
