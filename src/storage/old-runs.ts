// Part of the migrations to version 3, and the only code that reads what versions 1 and 2 spelt out in ids.
import type { Described } from './stored-job.js';

interface OldJob {
  readonly isolated?: boolean;
  readonly answer?: { readonly id: string };
  readonly spawned?: { readonly parent: { readonly sessionKey: string } };
}

/**
 * `job` is the run's job as JSON, if that is still kept. Without it nothing says whether the run was isolated, so it is
 * linked to the session that it would have had, which exists only if it was.
 */
export function describeOldRun(runId: string, sessionKey: string, job: string | null): Described {
  const ownSession = `${sessionKey}:run:${runId}`;
  if (job === null) {
    const [, answers] = runId.split('.answers.');
    return answers === undefined
      ? { facts: null, link: ownSession }
      : { facts: JSON.stringify({ answers }), link: null };
  }
  const { isolated, answer, spawned } = JSON.parse(job) as OldJob;
  if (!isolated && !answer && !spawned) return { facts: null, link: null };
  const facts = { answers: answer?.id, ...(isolated && { ownSession }), parentSession: spawned?.parent.sessionKey };
  return { facts: JSON.stringify(facts), link: facts.parentSession ?? facts.ownSession ?? null };
}
