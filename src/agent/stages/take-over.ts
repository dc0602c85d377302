// Making a turn ready for the agent that it is handed to.
import { map, of, take, type Observable } from 'rxjs';
import { asAgent, linkOf, withLink, type Prompting } from '../run/link.js';
import { askGate } from '../run/prompt.js';
import type { Stage, Turn } from '../turn/turn.js';
import { buildPrompt, gate, resolveModel } from './prompt.js';
import { always, through, unlessSettled } from './stage.js';

/** Marks the part of a pipe that makes a turn ready for its agent, so that a handoff passes it again. */
export function repeatedAtHandoff(part: readonly Stage[]): Stage[] {
  const stages: Stage[] = [
    always((turn) => withLink(turn, { prompting: { before: turn, toolsAllow: turn.toolsAllow, stages } })),
    ...part,
    always((turn) =>
      withLink(turn, { prompting: { ...(linkOf(turn).prompting as Prompting), toolsAllow: turn.toolsAllow } }),
    ),
  ];
  return stages;
}

function madeReady(turn: Turn, agentId: string): Observable<Turn> {
  const { prompting, prompted } = linkOf(turn);
  const theirs = asAgent(turn, agentId);
  if (!prompting?.stages) return of(theirs).pipe(resolveModel, buildPrompt, gate);
  // The user's operators get the message as they first did, so that an edit of theirs is not made twice.
  const { message } = prompting.before;
  return through(of(withLink(theirs, { message, prompted: undefined }, { message })), prompting.stages).pipe(
    take(1),
    map((ready) => withLink(ready, { message: turn.message, prompted }, { message: turn.message })),
  );
}

/** Cold: the same turn goes on as another agent's. It may come out blocked, also for a message that steered it. */
export function takeOver(turn: Turn, agentId: string): Observable<Turn> {
  const { steeredBy = [] } = linkOf(turn).run.done;
  const gates = steeredBy.map((content) => unlessSettled((ready, run) => askGate(run, ready, content)));
  return through(madeReady(turn, agentId), gates);
}
