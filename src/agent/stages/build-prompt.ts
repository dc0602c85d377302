import { map } from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import { systemPromptWith } from '../../guard/prompt.js';
import { narrow } from '../../hooks/names.js';
import type { AgentStartResult } from '../../hooks/results.js';
import { linkOf, withLink } from '../run/link.js';
import type { Stage, Turn } from '../turn/turn.js';
import { withOverrides } from './resolve-model.js';
import { unlessSteering } from './stage.js';

function withAnswers(turn: Turn, prompt: AgentStartResult): Turn {
  return {
    ...withOverrides(turn, prompt),
    systemPrompt: systemPromptWith(turn.systemPrompt, prompt),
    prependContext: joinText(turn.prependContext, prompt.prependContext),
    appendContext: joinText(turn.appendContext, prompt.appendContext),
    toolsAllow: prompt.toolsAllow ? narrow(turn.toolsAllow, prompt.toolsAllow) : turn.toolsAllow,
  };
}

export const buildPrompt: Stage = unlessSteering((turn, run, scope) => {
  const { agent_turn_prepare, before_agent_start, before_prompt_build } = scope.points;
  const heartbeat = scope.ctx.trigger === 'heartbeat';
  if (!heartbeat && agent_turn_prepare.idle && before_agent_start.idle && before_prompt_build.idle) return turn;

  const { resolved, prompting = { before: turn } } = linkOf(turn);
  const event = { prompt: turn.message.content, messages: run.transcript.history.messages };
  return run.guard.prepare(scope, event, resolved).pipe(
    map((answers) => {
      const next = withAnswers(turn, answers);
      return withLink(next, { prompting: { ...prompting, toolsAllow: next.toolsAllow } });
    }),
  );
});
