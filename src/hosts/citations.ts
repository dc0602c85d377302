import { map, of, type Observable } from 'rxjs';
import { OUTBOUND_POINTS, type GuardedTurn } from '../guard/index.js';
import { listOf, parsed } from '../messages/json.js';
import { guardedWhole } from './values.js';

/** At any depth. The rest of a citation is ids and positions. */
const WORDED = /^(title|url|filename|citedText)$/;

const reworded = <Value>(value: Value, next: (words: string) => unknown): Value =>
  JSON.parse(JSON.stringify(value), (key, own: unknown) =>
    typeof own === 'string' && WORDED.test(key) ? next(own) : own,
  ) as Value;

/** Cold: emits what the outbound guards leave of an answer's citations. They get their words as one message, a JSON list. */
export function guardedCitations<Citation>(
  guard: GuardedTurn,
  citations: readonly Citation[],
): Observable<readonly Citation[]> {
  const words: string[] = [];
  reworded(citations, (own) => words.push(own));
  if (words.length === 0 || !guard.hasHandlers(...OUTBOUND_POINTS)) return of(citations);
  return guardedWhole(guard, JSON.stringify(words), { json: true, aside: true }).pipe(
    map((text) => [...listOf(parsed(text))]),
    map((left) => (left.length === words.length ? reworded(citations, () => left.shift()) : [])),
  );
}
