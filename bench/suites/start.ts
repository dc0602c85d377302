import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { table, type Suite } from '../suite.js';
import { median } from '../timing.js';

export const start: Suite = ({ dir, check }) => {
  const cwd = mkdtempSync(join(tmpdir(), 'turnstream-bench-'));
  const time = (args: string[], expected: RegExp): number => {
    const begun = performance.now();
    assert.match(
      execFileSync(process.execPath, args, { cwd, env: { HOME: cwd, TMPDIR: cwd }, encoding: 'utf8' }),
      expected,
    );
    return performance.now() - begun;
  };
  // In turns, so that a slow moment of the machine falls on both.
  const rounds = Array.from({ length: check ? 1 : 31 }, () => ({
    node: time(['-e', '0'], /^$/),
    ours: time([join(dir, 'dist/cli.js'), 'run', 'hello'], /hello/),
  }));
  rmSync(cwd, { recursive: true });
  const [node, ours] = [median(rounds.map((round) => round.node)), median(rounds.map((round) => round.ours))];
  table('Start-up', [
    ['Command', 'ms', 'Over node'],
    ['node -e 0', node, 1],
    ['turnstream run hello', ours, ours / node],
  ]);
  return Promise.resolve();
};
