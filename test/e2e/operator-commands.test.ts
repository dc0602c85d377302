import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { DEFERRING } from '../support/operator-commands-suite.js';
import { runCli, scratch } from '../support/process.js';
import { header, write } from '../support/store-suite.js';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { withPlugin } from '../cli/plugin.js';

it('does not take the wrong folder for one with no sessions', async () => {
  expect(await runCli(['sessions'])).toMatchObject({ code: 1, stderr: expect.stringContaining('no state folder') });
});

it('tells of a deferred approval, with a command that answers it once', async () => {
  const cwd = scratch(withPlugin(DEFERRING));
  const session = "ada's $HOME; chat";
  const { stderr } = await runCli(['chat', '--session', session], { cwd, input: 'call wipe {"path":"a"}\n' });
  expect(stderr).toMatch(/Approval needed \(mine\): Wipe it\?\n {2}wipe \{\n {4}"path": "a"/);
  const [, printed] = /^ {2}turnstream (run .*) allow-once$/m.exec(stderr)!;
  const words = execFileSync('sh', ['-c', `printf '%s\\n' ${printed}`], { encoding: 'utf8', env: {} });
  const answer = (decision: string) => runCli([...words.trimEnd().split('\n'), decision], { cwd });
  expect(await answer('yes')).toMatchObject({ code: 1, stderr: expect.stringContaining('give one of: allow-once') });
  expect(await answer('allow-once')).toMatchObject({ code: 0, stdout: 'The tool wipe said: wiped\n' });
  expect(await answer('allow-once')).toMatchObject({ code: 1, stderr: expect.stringContaining('No approval') });
});

it('sessions forget tells plugins, with no gateway running, and ends in spite of their timers', async () => {
  const cwd = scratch(
    withPlugin(`setInterval(() => {}, 1000);
      api.on('session_end', async ({ sessionKey, reason }) => {
        await new Promise((resolve) => setTimeout(resolve, 20));
        console.log('erased', sessionKey, reason);
      });`),
  );
  await write(jsonlStore(`${cwd}/.turnstream/sessions`), 'ada', header('ada'));
  const { code, stdout, stderr } = await runCli(['sessions', 'forget', 'ada', '--json'], { cwd });
  expect(stderr).toBe('erased ada deleted\n');
  expect([code, JSON.parse(stdout).sessions]).toEqual([0, ['ada']]);
});
