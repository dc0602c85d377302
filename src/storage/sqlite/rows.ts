import type { RunRecord, Wait } from '../../gateway/queue/backend.js';
import { factsIn, type Described } from '../stored-job.js';

export interface JobRow extends Described {
  readonly seq: number;
  readonly run_id: string;
  readonly session: string;
  readonly key: string | null;
  readonly job: string;
  /** `waiting` is behind another job of its session, and `paused` has been postponed. */
  readonly state: 'waiting' | 'ready' | 'running' | 'paused';
  readonly attempts: number;
  readonly accepted_at: number;
  readonly place: number | null;
  readonly died_alone: number;
  readonly wait: string | null;
  readonly due_at: number | null;
  readonly tries: number;
}

export interface RunRow extends Described {
  readonly run_id: string;
  readonly session: string;
  readonly record: string;
  readonly failed: number;
  readonly told: number;
  readonly accepted_at: number;
  readonly place: number;
  /** The message of a failed job, if it was kept. */
  readonly job: string | null;
}

export const json = (value: unknown): string => JSON.stringify(value);

export const textIn = (column: string): string => JSON.parse(column) as string;

export function owedRecord(row: Omit<JobRow, 'job'>): RunRecord {
  const { state, wait, due_at: until } = row;
  return {
    runId: textIn(row.run_id),
    sessionKey: textIn(row.session),
    status: state === 'running' ? 'running' : 'queued',
    attempts: row.attempts,
    acceptedAt: row.accepted_at,
    ...factsIn(row.facts),
    ...(wait && until !== null && state !== 'running' && { waiting: { ...(JSON.parse(wait) as Wait), until } }),
  };
}
