// The one reading of how an answer ended. An error never gets this far: `AnswerBuilder` throws on it.
import type { AssistantMessage, StopReason } from '../../messages/messages.js';

const CUT: Partial<Record<StopReason, string>> = {
  length: 'it reached the limit on output tokens',
  refusal: 'the provider refused to go on with it',
};

/** Why the answer is not whole, if it is not. */
export const whyCut = ({ stopReason }: AssistantMessage): string | undefined =>
  stopReason === 'stop' || stopReason === 'toolUse' ? undefined : (CUT[stopReason] ?? `it ended as "${stopReason}"`);

/** What the model is told in place of running a call of a cut answer, whose arguments may be half there. */
export function whyNotRun(answer: AssistantMessage): string | undefined {
  const cut = whyCut(answer);
  return cut && `The call did not run, because your answer was cut short: ${cut}.`;
}

export const saysSomething = ({ content }: AssistantMessage): boolean =>
  content.some((block) => block.type === 'toolCall' || (block.type === 'text' && /\S/.test(block.text)));

/** Why there is nothing to send or run, if that is a fault. An empty answer that ended normally is a model's silence. */
export function whyEmpty(answer: AssistantMessage): string | undefined {
  const { content } = answer;
  if (saysSomething(answer)) return undefined;
  const cut = whyCut(answer);
  if (!content.some(({ type }) => type === 'thinking')) return cut && `The model wrote nothing: ${cut}`;
  return `The model wrote only thinking, and no answer${cut ? `: ${cut}` : ''}`;
}
