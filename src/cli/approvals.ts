import type { ApprovalRequest } from '../guard/turn/events.js';
import type { ApprovalDecision } from '../hooks/results.js';
import type { Keyboard } from './keyboard.js';
import { visible } from '../messages/printable.js';
import type { Screen } from './screen.js';

const WORDS: Record<ApprovalDecision, string> = { 'allow-once': 'yes', 'allow-always': 'always', deny: 'no' };

/** Every line comes from a plugin or from the model, so none may command the terminal or pose as another line. */
export function describe({ title, description, pluginId, toolName, params }: ApprovalRequest): string {
  const call = `${toolName} ${JSON.stringify(params, null, 2)}`.split('\n');
  const details = [description || [], call].flat().map((line) => `  ${line}`);
  return [`Approval needed (${pluginId}): ${title}`, ...details].map(visible).join('\n');
}

/** Asks at the prompt, one request at a time. Anything but a clear yes denies. */
export function approver(
  screen: Screen,
  keyboard: () => Keyboard | undefined,
): (request: ApprovalRequest, ctx: { readonly signal: AbortSignal }) => Promise<ApprovalDecision> {
  async function ask(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalDecision> {
    if (signal.aborted) return 'deny';
    const { allowedDecisions } = request;
    screen.note(describe(request), 'yellow');
    const choices = allowedDecisions.map((decision) => WORDS[decision].replace(/^./, '[$&]')).join(', ');
    const answer = (await keyboard()?.ask(`Allow? ${choices}: `, signal))?.trim().toLowerCase();
    if (answer === undefined) screen.note('Denied: nobody answered.');
    return allowedDecisions.find((decision) => [WORDS[decision], WORDS[decision][0]].includes(answer)) ?? 'deny';
  }

  let last: Promise<ApprovalDecision> = Promise.resolve('deny');
  return (request, { signal }) => {
    const next = (): Promise<ApprovalDecision> => ask(request, signal);
    return (last = last.then(next, next));
  };
}
