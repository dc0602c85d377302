import { map, of, pipe, tap } from 'rxjs';
import { commandIn } from '../../messages/inbound.js';
import type { Stage } from '../turn/turn.js';
import { afterClaim } from './claim.js';
import { runCommand } from './slash-commands.js';
import { unlessAnswering } from './stage.js';

const slashCommand = unlessAnswering((turn, run) => {
  const command = commandIn(turn.message);
  if (!command) return turn;
  return run.oneAtATime('command', () => {
    if (run.done.command) return of({ ...turn, ...run.done.command });
    const ran$ = runCommand(run, turn, command.name, command.args) ?? of(turn);
    return ran$.pipe(tap(({ message, reply, settled }) => (run.done.command = { message, reply, settled })));
  });
});

const earlyReply = unlessAnswering((turn, run, { points: { before_agent_reply }, ctx }) => {
  if (before_agent_reply.idle) return turn;
  return before_agent_reply.decide({ cleanedBody: turn.message.content }, ctx).pipe(
    map((decision) =>
      afterClaim(run, turn, decision, ({ reply, reason }) => ({
        status: reply ? 'replied' : 'claimed',
        reply,
        reason,
      })),
    ),
  );
});

export const commands: Stage = pipe(slashCommand, earlyReply);
