// What a session's row holds beside its transcript.
import { liveEntries } from '../../../sessions/live.js';
import type { DeferredCall, Entry } from '../../../sessions/store.js';
import { idOf, json } from '../database.js';

/** Sets the columns as they are before a first write. */
export const BLANK = 'transcript = gen_random_uuid(), parent = NULL, deferred = NULL, read_from = 0';

export const callsIn = (deferred: string | null | undefined): readonly DeferredCall[] =>
  deferred ? (JSON.parse(deferred) as DeferredCall[]) : [];

/** The value of `deferred`. */
export const deferredAs = (calls: readonly DeferredCall[]): string | null => (calls.length > 0 ? json(calls) : null);

/** The value of `parent`, given its first entry. */
export const parentIn = (first: Entry | undefined): string | null =>
  first?.type === 'session' && first.parent !== undefined ? idOf(first.parent) : null;

/**
 * The value of `read_from`: the position of the newest entry that is not live. That one is read too, as proof that no
 * older one is needed. `entries` are the header and the last of the transcript's `length` entries.
 */
export const readFrom = (entries: readonly Entry[], length: number): number => length - liveEntries(entries).length;
