// The stages that make a turn ready for its agent. A handoff passes them again.
import { map } from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import { systemPromptWith } from '../../guard/prompt.js';
import { narrow } from '../../hooks/names.js';
import type { AgentStartResult, ModelResolveResult } from '../../hooks/results.js';
import { linkOf, withLink } from '../run/link.js';
import { askGate } from '../run/prompt.js';
import type { Stage, Turn } from '../turn/turn.js';
import { unlessSettled, unlessSteering } from './stage.js';

const withOverrides = (turn: Turn, { providerOverride, modelOverride }: ModelResolveResult = {}): Turn => ({
  ...turn,
  provider: providerOverride?.trim() || turn.provider,
  model: modelOverride?.trim() || turn.model,
});

export const resolveModel: Stage = unlessSteering((turn, _run, { points: { before_model_resolve }, ctx }) => {
  if (before_model_resolve.idle) return turn;
  const { content: prompt, images } = turn.message;
  const attachments = images?.map(({ mimeType }) => ({ kind: 'image' as const, mimeType }));
  return before_model_resolve
    .decide({ prompt, attachments }, ctx)
    .pipe(map(({ result }) => withLink(withOverrides(turn, result), { resolved: result })));
});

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

export const gate: Stage = unlessSettled((turn, run) => askGate(run, turn));
