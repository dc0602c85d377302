import { map, Observable } from 'rxjs';
import type { Run } from '../run/run.js';
import { always } from '../stages/stage.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { Turn } from '../turn/turn.js';
import { parseInbound } from '../../messages/inbound.js';
import { Admission } from './admission.js';
import type { Schedule } from './schedule.js';
import type { Terms } from './terms.js';

/** Cold: does work on a session that is no message's turn, after the turns that are queued in it. Emits once. */
export function chore(
  schedule: Schedule,
  sessionKey: string,
  work: (turn: Turn, run: Run) => Observable<unknown>,
  terms?: Terms,
): Observable<Outcome> {
  return new Observable((subscriber) => {
    const stage = always((turn, run) => work(turn, run).pipe(map(() => turn)));
    const message = parseInbound({ sessionKey, content: '' });
    new Admission(schedule, message, stage, { ...terms, chore: true }, (outcome) => {
      subscriber.next(outcome);
      subscriber.complete();
    }).enter();
  });
}
