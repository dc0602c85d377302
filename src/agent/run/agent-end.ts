import type { AgentMessage } from '../../messages/messages.js';
import type { Turn } from '../turn/turn.js';
import { linkOf } from './link.js';
import type { Run } from './run.js';

/** From here on `agent_end` is owed, unless the message only steers another's turn. */
export function beginAgent({ guard, placement }: Run): void {
  if (!placement.host) guard.begin();
}

/** Gives open calls their results, which another branch may have stored since the last time, and finishes the guard. */
export function endAgent(run: Run, turn: Turn, error?: string): void {
  const { guard, transcript, proposals } = run;
  if (!guard.begun) return;
  const scope = run.scopeOf(turn);
  try {
    transcript.closeCalls(scope.ctx);
  } finally {
    // Of the rejected drafts, only those on the way to this very turn count.
    const drafts: readonly AgentMessage[] = linkOf(turn).revisions.flatMap(({ messages }) => messages);
    const said = proposals.taken.filter((response) => proposals.of(response)?.stored ?? drafts.includes(response));
    guard.finish(scope, { said, messages: transcript.history.messages, error });
  }
}
