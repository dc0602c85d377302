import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { withPlugin } from '../cli/plugin.js';
import { clientOf, OPERATOR } from '../gateway/support.js';
import { bytesIn, runCli, scratch, startCli } from './process.js';

/** Offers `wipe` behind a deferred approval. */
export const DEFERRING = `
  const parameters = { type: 'object', properties: { path: { type: 'string' } } };
  api.registerTool({ name: 'wipe', description: 'Wipes', parameters, execute: () => 'wiped' });
  api.on('before_tool_call', () => ({ requireApproval: { title: 'Wipe it?', deferred: true } }));`;

interface Storage {
  readonly config?: object;
  dump?(): Promise<string>;
}

const ESCAPES = '\x1b[2J\x9b1m';
const AWKWARD = `bob\n${ESCAPES}`;

/** `runs` and `sessions` as real processes, beside a gateway and without one. */
export function operatorCommandsSuite(name: string, storage: () => Storage | Promise<Storage>) {
  it(`${name}: runs and sessions work with a gateway and without`, async () => {
    const { config, dump } = await storage();
    const files = (more: object) =>
      withPlugin(DEFERRING, {
        ...{ ...config, ...more, gateway: { port: 0, token: OPERATOR, keepFailed: true } },
        plugins: {
          load: { paths: ['./mine.mjs'] },
          entries: { mine: {}, audit: { enabled: true }, budget: { enabled: true, config: { perSession: 1e9 } } },
        },
      });
    // With one step, a turn that calls a tool fails.
    const cwd = scratch(files({ limits: { steps: 1 } }));
    const cli = (...args: string[]) => runCli(args, { cwd });
    async function serve() {
      const running = startCli(['serve'], { cwd });
      const [, url] = await running.printed(/Listening on (\S+)\n/);
      return { ...clientOf(url!), kill: () => (running.child.kill('SIGKILL'), running.ended) };
    }
    const stored = async () => bytesIn(join(cwd, '.turnstream')) + ((await dump?.()) ?? '');

    const first = await serve();
    await first.say('call wipe {"path":"quagga"}', 'zebra');
    const failed = await first.say('call wipe {"path":"b"}', AWKWARD);
    expect(failed.status).toBe('failed');
    await first.say(`hi ${ESCAPES}\n2026-01-01T00:00:00Z assistant`, AWKWARD);
    const quoted = '"bob\\n\\u001b[2J\\u009b1m"';
    const [runs, sessions, shown] = await Promise.all([
      cli('runs'),
      cli('sessions'),
      cli('sessions', 'show', '--quoted', quoted),
    ]);
    expect(runs.stdout).toMatch(new RegExp(`^${failed.runId} +failed `, 'm'));
    expect(sessions.stdout).toContain(`  ${quoted}\n`);
    expect(shown.stdout).toContain('  hi \\u001b[2J\\u009b1m\n  2026-01-01T00:00:00Z assistant\n');
    expect(runs.stdout + sessions.stdout + shown.stdout).not.toMatch(/[^\P{Cc}\n]/u);

    expect(await stored()).toContain('quagga');
    expect(await stored()).toContain('budget:session:zebra');
    const forgotten = await cli('sessions', 'forget', 'zebra');
    expect(forgotten.stdout).toMatch(/^Deleted: sessions 1, runs 1, system events 0\n/);
    expect(forgotten.stdout).toMatch(/audit +\S+audit\.jsonl\n +plugins +what these plugins store: mine\n/);
    await first.kill();

    // The dead gateway's address is still there.
    const told = expect.stringMatching(new RegExp(`callers were told.*\\n${failed.runId}\\n$`));
    expect(await cli('runs', 'retry', '--all')).toMatchObject({ code: 0, stdout: '', stderr: told });
    expect(await cli('runs', 'retry', failed.runId)).toMatchObject({ code: 0, stdout: `Queued ${failed.runId}\n` });
    // All that is left is in the file that it named.
    writeFileSync(join(cwd, '.turnstream', 'audit.jsonl'), '');
    expect((await stored()).match(/.{0,40}(zebra|quagga).{0,40}/g)).toBeNull();
    const [owed, missing] = await Promise.all([cli('runs', '--owed', '--json'), cli('sessions', 'forget', 'zebra')]);
    expect(JSON.parse(owed.stdout)).toMatchObject([{ runId: failed.runId, sessionKey: AWKWARD, status: 'queued' }]);
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('Nothing was found of zebra') });

    writeFileSync(join(cwd, 'turnstream.json5'), JSON.stringify(files({})['turnstream.json5']));
    expect(await (await serve()).settled(failed.runId)).toMatchObject({ status: 'replied' });
  });
}
