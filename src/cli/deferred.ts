// Deferred approvals at a terminal: telling of one, and answering it in a later process.
import type { Agent } from '../agent/create-agent.js';
import type { ApprovalRequest } from '../guard/turn/events.js';
import type { ApprovalDecision } from '../hooks/results.js';
import { UserError } from '../errors/user-error.js';
import { TERMINAL } from '../openclaw/workspace/owner.js';
import { describe } from './approvals.js';
import { visible } from '../messages/printable.js';

interface Place {
  readonly config?: string;
  readonly session: string;
  readonly model?: string;
}

/** One word of a POSIX shell. */
const quoted = (word: string): string => (/^[\w:./@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** What waits, and a command for each decision. */
export function howToAnswer(request: ApprovalRequest, { config, session, model }: Place): string {
  const { id, expiresAt = 0, allowedDecisions } = request;
  const flags = Object.entries({ config, session, model, answer: id }).flatMap(([name, value]) =>
    value === undefined ? [] : `--${name} ${quoted(value)}`,
  );
  // A `timeoutMs` may end past the last day that a date can hold.
  const until = new Date(expiresAt).toJSON() as string | null;
  return [
    describe(request),
    `It has not run. Answer${until ? ` by ${until.replace(/\.\d+/, '')}` : ''} with one of:`,
    ...allowedDecisions.map((decision) => visible(`  turnstream run ${flags.join(' ')} ${decision}`)),
  ].join('\n');
}

/** Throws a `UserError` unless this terminal can give that answer. */
export async function checkedAnswer(
  agent: Agent,
  sessionKey: string,
  id: string,
  given: string,
): Promise<ApprovalDecision> {
  const approval = (await agent.approvals(sessionKey)).find((one) => one.id === id);
  if (!approval) throw new UserError(visible(`No approval ${id} is pending in ${sessionKey} (--session)`));
  const { allowedDecisions, message } = approval;
  if (message.channel !== undefined && message.channel !== TERMINAL) {
    throw new UserError(visible(`Its reply goes to the channel ${message.channel}, so answer it on the gateway`));
  }
  const decision = allowedDecisions.find((one) => one === given);
  if (!decision) throw new UserError(`With --answer, give one of: ${allowedDecisions.join(', ')}`);
  return decision;
}
