import { table } from '../suite.js';
import { audit, type Evidence } from './audit.js';
import type { Senders } from './senders.js';

/** Prints the audit, and gives a few examples of each fault. */
export function report(evidence: Evidence, retries: Senders['retries']): string[] {
  const { counts, faults } = audit(evidence);
  const tally = {
    ...counts,
    'Sent again after a 429 from the full inbox': retries.full,
    'Sent again as the gateway was down': retries.down,
    ...Object.fromEntries(Object.entries(faults).map(([name, runIds]) => [name, runIds.length])),
  };
  table('Jobs', [['What', 'Count'], ...Object.entries(tally).map(([name, count]) => [name, String(count)])]);

  const describe = (id: string): string =>
    JSON.stringify({
      runId: id,
      ...evidence.accepted.find(({ runId }) => runId === id),
      ...evidence.runs.find(({ runId }) => runId === id),
    });
  return Object.entries(faults).flatMap(([name, runIds]) => runIds.slice(0, 5).map((id) => `${name}: ${describe(id)}`));
}
