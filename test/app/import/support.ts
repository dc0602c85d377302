import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import JSON5 from 'json5';
import { importConfig } from '../../../src/app/import/import-config.js';
import { scratch } from '../../support/process.js';

/** Imports this config from a folder with these other files in it, into a folder of its own. */
export async function imported(original: object | string, files: Record<string, string | object> = {}) {
  const home = scratch({ 'openclaw.json': original, 'workspace/SOUL.md': 'Be a pirate.', ...files });
  const file = join(scratch(), 'turnstream.json5');
  const { leftBehind, toDo } = await importConfig(join(home, 'openclaw.json'), file);
  const left = Object.fromEntries(leftBehind.map(({ what, why }) => [what.replace(home, '~'), why]));
  return { home, file, config: JSON5.parse(readFileSync(file, 'utf8')), left, toDo };
}

export const pluginAt = (dir: string, id: string, manifest = {}, code = 'export default () => {};') => ({
  [`${dir}/openclaw.plugin.json`]: { id, configSchema: {}, ...manifest },
  [`${dir}/index.js`]: code,
});
