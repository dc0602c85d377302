import type { Outcome } from '../../guard/turn/outcome.js';

/** What `agent.ask` fails with when its turn ends in any way but a reply. */
export class TurnError extends Error {
  override readonly name = 'TurnError';

  constructor(readonly outcome: Outcome) {
    const { status, code, reason } = outcome;
    super(`The turn ended as ${status}${code === status ? '' : ` (${code})`}${reason ? `: ${reason}` : ''}`);
  }
}
