import { takeTokenFromFragment } from './api.js';
import { app } from './app.js';
import { patch } from './dom.js';
import { keepPlace } from './run-list.js';
import { change, onChange, state } from './state.js';
import { keepInSync, refresh } from './sync.js';

function draw(): void {
  patch(document.body, app());
  keepPlace();
  const width = document.querySelector('.run')?.clientWidth ?? state.width;
  // Widths that differ by a scroll bar count as one, or each drawing could undo the last one's.
  if (width < state.width || width > state.width + 20) change({ width });
}

onChange(draw);
addEventListener('resize', draw);
addEventListener('hashchange', takeTokenFromFragment);
document.addEventListener('visibilitychange', refresh);
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || (event.target as Element).matches('input, textarea')) return;
  event.preventDefault();
  document.getElementById('filter')?.focus();
});

takeTokenFromFragment();
draw();
void keepInSync();
