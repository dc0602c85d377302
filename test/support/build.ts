import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  interface ProvidedContext {
    built: { dir: string; error?: string };
  }
}

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Builds the package once per run, so that child processes run what users run, with no TypeScript loader. */
export default function build(project: TestProject): () => void {
  const cache = join(root, 'node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const dir = mkdtempSync(join(cache, 'turnstream-'));
  copyFileSync(join(root, 'package.json'), join(dir, 'package.json'));
  try {
    const tsup = join(root, 'node_modules/tsup/dist/cli-default.js');
    execFileSync(process.execPath, [tsup, '--no-dts', '--out-dir', join(dir, 'dist')], { cwd: root, stdio: 'pipe' });
    project.provide('built', { dir });
  } catch (error) {
    // Only the tests that need the build fail, and they say why.
    project.provide('built', { dir, error: String(error) });
  }
  return () => rmSync(dir, { recursive: true, force: true });
}
