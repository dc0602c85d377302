import { copyFileSync } from 'node:fs';
import Libsql from 'libsql';
import { createAgent, createHooks, defineTool } from 'turnstream';
import type { Backend, Job } from 'turnstream/gateway';
import { demoModel } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { lastingStore, startGateway } from '../gateway/support.js';
import { job } from './inbox-suite.js';

/** A run as a release stored it. One with an `ending` has settled, and its job is gone. */
interface OldRun {
  readonly job: Job;
  readonly ending?: { readonly status: 'replied' | 'failed' };
  /** The session that its turn has left, if that is not its queue's. */
  readonly ranIn?: string;
}

/** Opens the released sample of that version, with these runs added as the release wrote them. */
type OpenOld = (version: 1 | 2, runs: readonly OldRun[]) => Promise<Backend>;

export function writeOldInbox(file: string, version: 1 | 2, runs: readonly OldRun[]) {
  copyFileSync(new URL(`../samples/inbox-v${version}.sqlite`, import.meta.url), file);
  const db = new Libsql(file);
  const insert = (table: string, row: Record<string, string | number>) => {
    const names = Object.keys(row);
    db.prepare(`INSERT INTO ${table} (${names.join()}) VALUES (${names.map(() => '?').join()})`).run(
      Object.values(row),
    );
  };
  for (const { job, ending } of runs) {
    const [{ runId }, { sessionKey }, now] = [job, job.message, Date.now()];
    const [id, about] = [JSON.stringify(runId), { session: JSON.stringify(sessionKey), accepted_at: now }];
    const record = JSON.stringify({ runId, sessionKey, attempts: 1, acceptedAt: now, settledAt: now, ...ending });
    const since2 = version === 2 && { ...about, failed: Number(ending?.status === 'failed'), place: 9 };
    if (ending) insert('runs', { run_id: id, record, settled_at: now, ...since2 });
    else insert('jobs', { run_id: id, job: JSON.stringify(job), state: 'ready', ...about });
  }
  db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  db.close();
}

/** Versions 1 and 2 said in a run's id what it answers, and in a session's key which run it is of. */
export function oldRunsSuite(name: string, open: OpenOld) {
  async function upgraded(version: 1 | 2, { working }: { working: boolean }) {
    const refunds: string[] = [];
    const refund = defineTool({ description: 'Refunds', parameters: z.object({}), execute: () => refunds.push('one') });
    const options = { model: demoModel, store: lastingStore(), tools: { refund }, subagents: true };
    const hooks = createHooks();
    hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Refund?', deferred: true } }), {
      matcher: ['refund'],
    });
    const before = createAgent({ hooks, ...options });

    const done = job('hook:done', 'Done', { runId: 'was-isolated', isolated: true });
    const runs: OldRun[] = [
      { job: job('hook:owed', 'A NUL \0', { runId: 'isolated', isolated: true }) },
      { job: done, ending: { status: 'replied' }, ranIn: 'hook:done:run:was-isolated' },
    ];
    await before.send({ sessionKey: 'hook:done:run:was-isolated', content: 'Done' });
    await before.send({ sessionKey: 'kim', content: 'call refund {}' });
    const { id, message } = (await before.approvals('kim'))[0]!;
    if (version === 2) {
      const answer = { message, answer: { id, decision: 'allow-once', at: Date.now() } } as const;
      runs.push({ job: { runId: `first.answers.${id}`, ...answer }, ending: { status: 'failed' } });
      runs.push({ job: { runId: `second.answers.${id}`, ...answer } });
      const spawn = async (child: Job) => runs.push({ job: { ...child, runId: 'child' } });
      const content = 'call sessions_spawn {"task":"Count","background":true}';
      await before.send({ sessionKey: 'lee', content }, { job: { spawn } });
    }

    const opened = await open(version, runs);
    const backend = working ? opened : { ...opened, inbox: { ...opened.inbox, claim: async () => [] } };
    const t = await startGateway({ backend, hooks, agent: options });
    return { ...t, id, refunds, forget: (sessionKey: string) => t.json('/api/sessions/forget', { sessionKey }) };
  }

  describe(`${name}: what an older release stored`, () => {
    it.each([1, 2] as const)('of version %i runs an isolated job in its own session', async (version) => {
      const t = await upgraded(version, { working: true });
      expect(await t.settled('isolated')).toMatchObject({ status: 'replied' });
      expect(await t.agent.history('hook:owed')).toEqual([]);
      expect(await t.forget('hook:owed:run:isolated')).toMatchObject({ sessions: ['hook:owed:run:isolated'], runs: 1 });
    });

    it.each([1, 2] as const)('of version %i forgets isolated runs, owed or settled', async (version) => {
      const t = await upgraded(version, { working: false });
      for (const key of ['hook:owed:run:isolated', 'hook:done:run:was-isolated']) {
        expect(await t.forget(key)).toMatchObject({ runs: 1 });
      }
    });

    it('runs a waiting answer and a queued subagent', async () => {
      const t = await upgraded(2, { working: true });
      for (const runId of [`second.answers.${t.id}`, 'child']) {
        expect(await t.settled(runId)).toMatchObject({ status: 'replied' });
      }
      expect(t.refunds).toEqual(['one']);
    });

    it('takes no second answer while one waits, and forgets it and a queued subagent', async () => {
      const t = await upgraded(2, { working: false });
      expect(await t.json('/api/approvals')).toEqual({ approvals: [] });
      expect((await t.call(`/api/approvals/${t.id}`, { decision: 'deny' })).status).toBe(404);
      expect(await t.backend.inbox.status(`first.answers.${t.id}`)).toMatchObject({ answers: t.id });
      expect(await t.forget('kim')).toMatchObject({ runs: 2 });
      expect(await t.forget('lee')).toMatchObject({ runs: 1 });
      expect(await t.backend.inbox.status('child')).toBeUndefined();
    });
  });
}
