import type { Allowed } from './approver.js';
import { KINDS } from './faults.js';
import type { Reply } from './outside.js';
import type { Accepted } from './senders.js';

export interface Run {
  readonly runId: string;
  readonly status: string;
  readonly code?: string;
  readonly reason?: string;
  readonly attempts: number;
}

/** One message of a transcript. `tag` is the job that its text names. */
export interface Written {
  readonly runId: string;
  readonly role: string;
  readonly calls: number;
  readonly tag?: string;
}

/** The tool's own note of a start. */
export interface ToolRun {
  readonly job: number;
  readonly runId: string;
}

export interface Evidence {
  readonly accepted: readonly Accepted[];
  /** In the order of their ends. */
  readonly runs: readonly Run[];
  readonly replies: readonly Reply[];
  readonly transcripts: readonly (readonly Written[])[];
  readonly allowed: readonly Allowed[];
  readonly toolRuns: readonly ToolRun[];
}

export interface Audit {
  readonly counts: Readonly<Record<string, number>>;
  /** The runs with each fault. All must be empty. */
  readonly faults: Readonly<Record<string, readonly string[]>>;
}

function repeats<Item>(items: readonly Item[], keyOf: (item: Item) => unknown): Item[] {
  const seen = new Set<unknown>();
  return items.filter((item) => seen.size === seen.add(keyOf(item)).size);
}

const idsOf = (items: readonly { readonly runId: string }[]): string[] => items.map(({ runId }) => runId);

/** Holds what the senders were told against the inbox, the transcripts, the channel and the tool's own notes. */
export function audit({ accepted, allowed, runs, replies, transcripts, toolRuns }: Evidence): Audit {
  const jobs = new Map(accepted.map((job, place) => [job.runId, { ...job, place }]));
  const ended = new Map(runs.map((run) => [run.runId, run]));
  const written = transcripts.flat();
  const asked = written.filter(({ role }) => role === 'user');
  const answered = written.filter(({ role, calls }) => role === 'assistant' && calls === 0);
  const traces = [asked, answered, replies].map((items) => new Set(idsOf(items)));

  /** The runs that show up after a later job of their session has. */
  function overtaken(runIds: readonly string[]): string[] {
    const furthest = new Map<string, number>();
    return runIds.filter((runId) => {
      const job = jobs.get(runId);
      if (!job) return false;
      if (job.place < (furthest.get(job.sessionKey) ?? 0)) return true;
      furthest.set(job.sessionKey, job.place);
      return false;
    });
  }

  function isLost({ runId }: Accepted | Allowed): boolean {
    const run = ended.get(runId);
    return !run || (run.status === 'replied' && !traces.every((trace) => trace.has(runId)));
  }

  const endedWrongly = ({ runId, kind }: Accepted): boolean =>
    (ended.get(runId)?.status ?? KINDS[kind].status) !== KINDS[kind].status;

  const ran = new Set(idsOf(toolRuns));
  const answerTo = new Map(allowed.map(({ askedBy, runId }) => [askedBy, runId]));
  const wasKilled = (runId: string): boolean => (ended.get(runId)?.attempts ?? 0) > 1;
  const deferring = accepted.filter(({ kind }) => kind === 'model-needs-approval');

  /** A kill may interrupt a call, before it is deferred or once it is allowed. That one is never started again. */
  function missedApproval({ runId }: Accepted): boolean {
    const answer = answerTo.get(runId);
    if (ran.has(runId)) return true;
    if (answer === undefined) return !wasKilled(runId);
    return ended.get(answer)?.status !== 'replied' || !(ran.has(answer) || wasKilled(answer));
  }

  const unpaired = new Map<string, number>();
  for (const { runId, role, calls } of written) {
    unpaired.set(runId, (unpaired.get(runId) ?? 0) + (role === 'toolResult' ? -1 : calls));
  }
  const messages = [...new Map(replies.map((reply) => [reply.messageId, reply])).values()];
  const finished = accepted.flatMap(({ runId }) => ended.get(runId) ?? []);
  const withStatus = (wanted: string): number => finished.filter(({ status }) => status === wanted).length;
  const stopped = finished.filter(({ code }) => code === 'guard_failed').length;
  const distinct = (...lists: string[][]): string[] => [...new Set(lists.flat())];

  return {
    counts: {
      Accepted: accepted.length,
      Finished: finished.length,
      '- replied': withStatus('replied'),
      '- stopped by a guard that threw': stopped,
      '- failed': withStatus('failed') - stopped,
      'Resumed after a kill': finished.filter(({ attempts }) => attempts > 1).length,
      'Deferred approvals allowed': allowed.length,
      '- whose tool ran': allowed.filter(({ runId }) => ran.has(runId)).length,
      'Replies posted again, under the same messageId': replies.length - messages.length,
    },
    faults: {
      Lost: idsOf([...accepted, ...allowed].filter(isLost)),
      Duplicated: distinct(
        idsOf(repeats(asked, ({ tag, runId }) => tag ?? runId)),
        idsOf(repeats(answered, ({ runId }) => runId)),
        idsOf(repeats(messages, ({ runId }) => runId)),
        idsOf(repeats(toolRuns, ({ job }) => job)),
      ),
      'Out of order': distinct(...[runs, written, replies].map((items) => overtaken(idsOf(items)))),
      'Ended otherwise than planned': idsOf(accepted.filter(endedWrongly)),
      'With a tool that ran before its approval, or not after it': idsOf(deferring.filter(missedApproval)),
      'With a tool call that has not one result': [...unpaired].flatMap(([runId, left]) => (left === 0 ? [] : runId)),
    },
  };
}
