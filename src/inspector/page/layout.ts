import type { Mark, Moment } from '../protocol.js';

export interface Row {
  readonly label: string;
  readonly kind: Mark['kind'];
  /** In order of time. */
  readonly marks: Mark[];
}

export interface Layout {
  readonly rows: readonly Row[];
  /** All marks, in order of time. */
  readonly marks: readonly Mark[];
  /** Each moment's place. Both rise together. */
  readonly stops: readonly { readonly at: number; readonly x: number }[];
  readonly width: number;
  /** Without a moment, the right edge: where something that has not ended has got to. */
  readonly x: (moment: Moment | undefined) => number;
}

/** The least distance between two marbles of a row, and between any two moments. */
const MARBLE = 20;
const STEP = 4;

const inOrder = (a: Moment, b: Moment): number => a.at - b.at || a.step - b.step;

function labelOf(mark: Mark): string {
  if (mark.kind === 'handler') return mark.hook;
  return mark.kind === 'tool' ? mark.name : mark.kind;
}

/** A row per point, in order of first use. Bars that overlap, such as two calls of one tool, get a row each. */
function rowsOf(marks: readonly Mark[]): Row[] {
  const rows: Row[] = [];
  for (const mark of marks) {
    const label = labelOf(mark);
    const isFree = ({ marks }: Row, end = marks.at(-1)?.end): boolean =>
      mark.kind === 'handler' || (end !== undefined && inOrder(end, mark.start) < 0);
    const row = rows.find((row) => row.kind === mark.kind && row.label === label && isFree(row));
    if (row) row.marks.push(mark);
    else rows.push({ label, kind: mark.kind, marks: [mark] });
  }
  return rows;
}

/**
 * Places a run's marks. Ten handlers may share a millisecond beside a model call of ten seconds, and on an even scale
 * they would be one dot. So each moment first gets the room that it needs, and the rest is shared out by time.
 */
export function layOut(given: readonly Mark[], from: number, until: number, available: number): Layout {
  const marks = given.toSorted((a, b) => inOrder(a.start, b.start));
  const rows = rowsOf(marks);
  const rowAt = new Map<Moment, Row>();
  const moments: Moment[] = [{ at: Math.min(from, marks[0]?.start.at ?? from), step: -1 }];
  for (const row of rows) {
    for (const { kind, start, end } of row.marks) {
      const own = end && (kind !== 'handler' || end.at > start.at) ? [start, end] : [start];
      moments.push(...own);
      for (const moment of kind === 'handler' ? [start] : own) rowAt.set(moment, row);
    }
  }
  moments.sort(inOrder);
  const first = moments[0] as Moment;
  const last = { at: Math.max(until, (moments.at(-1) as Moment).at), step: Infinity };
  moments.push(last);

  const lastIn = new Map<Row | undefined, number>();
  let needed = -STEP;
  const least = moments.map((moment) => {
    const row = rowAt.get(moment);
    needed = Math.max(needed + STEP, (lastIn.get(row) ?? -Infinity) + MARBLE);
    if (row) lastIn.set(row, needed);
    return needed;
  });

  // Time keeps a share however crowded the run is, or a slow call would look like a quick one.
  const spare = Math.max(available - needed, available / 5);
  const elapsed = last.at - first.at;
  const stops = moments.map(({ at }, index) => {
    const share = elapsed > 0 ? (at - first.at) / elapsed : index / (moments.length - 1);
    return { at, x: (least[index] as number) + spare * share };
  });
  const places = new Map<Moment | undefined, number>(moments.map((moment, at) => [moment, stops[at]?.x ?? 0]));
  const width = needed + spare;
  return { rows, marks, stops, width, x: (moment) => places.get(moment) ?? width };
}
