import type { AgentEvent } from '../guard/turn/events.js';
import type { Trace } from '../hooks/trace.js';
import { visible } from '../messages/printable.js';
import type { Screen } from './screen.js';

function waitedFor(event: AgentEvent): string | undefined {
  switch (event.type) {
    case 'turn_start':
    case 'tool_end':
      return 'Working';
    case 'model_start':
      return event.purpose === 'compaction' ? 'Compacting the history' : `Waiting for ${event.provider}/${event.model}`;
    case 'model_chunk':
      return event.chunk.type === 'thinking' ? 'Thinking' : undefined;
    case 'reply_held':
      return `Writing; held for ${[...new Set(event.by.map(({ pluginId }) => pluginId))].join(', ')}`;
    case 'tool_start':
      return `Running ${event.toolName}`;
    default:
      return undefined;
  }
}

/** Shows what a session's turn is waiting for, and leaves a line for each tool call. */
export function showActivity(screen: Screen, event: AgentEvent): void {
  if (event.type === 'turn_end') return screen.wait();
  if (event.type === 'tool_end') screen.note(`tool ${visible(event.toolName)}: ${event.status}`);
  if (event.type === 'handoff') screen.note(`handoff: ${event.from} to ${event.to}`);
  const activity = waitedFor(event);
  if (activity) screen.wait(activity);
}

export function traceLine({ hook, pluginId, outcome, durationMs, reason }: Trace): string {
  const columns = [hook.padEnd(22), pluginId.padEnd(14), outcome.padEnd(9), `${Math.round(durationMs)} ms`];
  return visible(`trace ${columns.join(' ')}${reason ? `  ${reason}` : ''}`);
}
