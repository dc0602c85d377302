// Answers that try to say no in words that their point does not take.
import { nearMiss } from '../errors/spelling.js';

/** Fields by which some point is told to stop, ask or restrict, and the words that people write in their place. */
const FLAGS = [
  ...['block', 'blocked', 'cancel', 'cancelled', 'deny', 'denied', 'reject', 'rejected', 'veto', 'abort', 'revise'],
  ...['requireApproval', 'needsApproval', 'approvals', 'deferred', 'allowedDecisions', 'toolsAllow', 'maxAttempts'],
];

/** Fields that say no by their value. */
const VERDICTS = ['outcome', 'status', 'action', 'decision'];
const NO = /^(block|cancel|deny|denied|reject|revise|error)/i;
const YES = ['allow', 'allowed'];

/** The one of `known` that a field is a slip for. `clock` is no slip for `block`, and nor is Slack's list of `blocks`. */
export function slipFor(field: string, value: unknown, known: readonly string[]): string | undefined {
  if (field === 'blocks' && Array.isArray(value)) return undefined;
  return nearMiss(
    field,
    known.filter((name) => name[0] === field[0]?.toLowerCase()),
  );
}

/** Whether a field that the point does not take was meant to stop something. `own` adds the point's own veto flags. */
export function meansNo(field: string, value: unknown, own: readonly string[] = []): boolean {
  if (value === false) return YES.includes(field);
  if (!value) return false;
  if (slipFor(field, value, VERDICTS)) return typeof value === 'string' && NO.test(value);
  return slipFor(field, value, [...own, ...FLAGS]) !== undefined;
}
