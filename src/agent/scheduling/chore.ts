import { map, Observable } from 'rxjs';
import type { Run } from '../run/run.js';
import { always } from '../stages/stage.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { Turn } from '../turn/turn.js';
import { parseInbound } from '../../messages/inbound.js';
import { Admission } from './admission.js';
import type { Schedule } from './schedule.js';
import type { Terms } from './terms.js';

interface ChoreTerms extends Omit<Terms, 'job'> {
  /** It expires no approval, since it may have passed an answer that was given in time and still waits in a queue. */
  readonly expiresNothing?: boolean;
}

/** Cold: does work on a session that is no message's turn, after the turns that are queued in it. Emits once. */
export function chore(
  schedule: Schedule,
  sessionKey: string,
  work: (turn: Turn, run: Run) => Observable<unknown>,
  { expiresNothing, ...terms }: ChoreTerms = {},
): Observable<Outcome> {
  return new Observable((subscriber) => {
    const stage = always((turn, run) => work(turn, run).pipe(map(() => turn)));
    const message = parseInbound({ sessionKey, content: '' });
    // A turn expires what had lapsed when it was accepted.
    const job = expiresNothing ? { acceptedAt: 0 } : undefined;
    new Admission(schedule, message, stage, { ...terms, job, chore: true }, (outcome) => {
      subscriber.next(outcome);
      subscriber.complete();
    }).enter();
  });
}
