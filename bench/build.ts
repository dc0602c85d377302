import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'tsup';

const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * Builds the package into `dist` and the measured programs into `work`, in a folder that goes when this process ends.
 * Those programs import the built package: a TypeScript loader wraps every function, and would be measured with it.
 */
export async function buildForBench(): Promise<string> {
  const cache = join(root, 'node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const dir = mkdtempSync(join(cache, 'turnstream-bench-'));
  process.on('exit', () => rmSync(dir, { recursive: true, force: true }));
  copyFileSync(join(root, 'package.json'), join(dir, 'package.json'));
  const tsup = join(root, 'node_modules/tsup/dist/cli-default.js');
  execFileSync(process.execPath, [tsup, '--no-dts', '--silent', '--out-dir', join(dir, 'dist')], {
    cwd: root,
    stdio: 'inherit',
  });
  await build({
    config: false,
    entry: [join(root, 'bench/work/*.ts')],
    outDir: join(dir, 'work'),
    format: 'esm',
    external: [/^[^./]/],
    removeNodeProtocol: false,
    silent: true,
  });
  return dir;
}
