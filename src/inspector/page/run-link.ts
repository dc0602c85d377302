import { h } from './dom.js';
import { state } from './state.js';
import { openRun } from './sync.js';

/** A button that opens a run, for as long as that run is kept. */
export function runLink(runId: string | undefined, label: string): HTMLElement | undefined {
  const run = state.runs.find((run) => run.runId === runId);
  return run && h('button.link', { onclick: () => openRun(run.id) }, label);
}
