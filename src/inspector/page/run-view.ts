import { dollars } from '../dollars.js';
import type { Mark, RunDetail } from '../protocol.js';
import { diagram } from './diagram.js';
import { h, type Child } from './dom.js';
import { absences, findings } from './explain.js';
import { clock, count, duration, runBadge } from './format.js';
import { jobNote } from './jobs.js';
import { runLink } from './sync.js';
import { chosenRun, state, type State } from './state.js';
import { summary } from './summary.js';

export const chosenMark = (run: RunDetail): Mark | undefined =>
  run.marks.find(({ start }) => start.step === state.step) ?? findings(run)[0] ?? run.marks[0];

function heading(run: RunDetail): Child {
  const { status, sessionKey, runId, text, trigger, tokens, startedAt, endedAt = state.now, parentRunId } = run;
  const { agents, costUsd, hostRunId } = run;
  if (status === 'outside') {
    const about = 'Handlers that ran at the gateway’s start or stop, for a dispatch of your own, or in a dropped run.';
    return [h('h2', {}, h('span.title', {}, 'Outside the listed turns')), h('p.meta', {}, about)];
  }
  const meta = [
    text !== undefined && sessionKey,
    agents.length > 0 && `agent ${agents.join(' → ')}`,
    trigger !== 'user' && trigger,
    clock(startedAt),
    duration(Math.max(0, endedAt - startedAt)),
    tokens !== undefined && count(tokens, 'token'),
    costUsd !== undefined && dollars(costUsd),
    `run ${runId}`,
  ];
  return [
    h('h2', {}, runBadge(run), h('bdi.title', { title: text }, text || sessionKey)),
    h(
      'p.meta',
      {},
      meta.map((part) => part && h('bdi', {}, part)),
      runLink(parentRunId, 'Open the parent’s run'),
      runLink(hostRunId, 'Open the run that it steered'),
    ),
  ];
}

function absent(run: RunDetail): Child {
  const rows = absences(run).map(({ why, handlers }) => [
    h('dt', {}, why),
    h(
      'dd',
      {},
      handlers.map(({ pluginId, hook }) => h('span.chip', {}, h('b', {}, pluginId), ' ', h('code', {}, hook))),
    ),
  ]);
  return rows.length > 0 && h('section.absent', {}, h('h4', {}, 'Registered, but did not run'), h('dl', {}, rows));
}

const jobOf = (runId: string | undefined): State['job'] => (state.job?.runId === runId ? state.job : undefined);

/** The place names a run that this gateway's memory does not hold. */
function unlisted(runId: string): HTMLElement {
  const record = jobOf(runId)?.record;
  const why =
    record?.status === 'queued'
      ? 'Its steps appear here if it runs on this gateway.'
      : 'This gateway does not hold its steps: it ran on another, or before a restart, or it was dropped or forgotten.';
  return h(
    'article.run',
    { key: 'unlisted' },
    h('h2', {}, h('bdi.title', {}, `Run ${runId}`)),
    record && jobNote(record),
    h('p.note', {}, why),
  );
}

export function runView(run: RunDetail | undefined): Child {
  const { run: wanted } = state.place;
  if (wanted === undefined)
    return h('p.empty', {}, state.runs.length > 0 ? 'Choose a run.' : 'No runs yet. Send a message.');
  if (!run) return chosenRun() ? h('p.empty', {}, 'Loading…') : unlisted(wanted);
  // The job of one that failed or was aborted may wait, or be retried.
  const record = ['failed', 'aborted'].includes(run.status) && jobOf(run.runId)?.record;
  return h(
    'article.run',
    { key: run.id },
    heading(run),
    record && jobNote(record),
    summary(run),
    run.marks.length > 0 && diagram(run, chosenMark(run)),
    absent(run),
  );
}
