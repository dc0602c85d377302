import { importConfig } from '../app/import/import-config.js';
import { visible } from '../messages/printable.js';
import type { Flags } from './operator/print.js';

export interface ImportFlags extends Flags {
  readonly force?: boolean;
}

export async function importCommand(from: string, { config, force, json }: ImportFlags): Promise<void> {
  const report = await importConfig(from, config ?? 'turnstream.json5', { force });
  const list = (title: string, items: readonly string[]): string[] =>
    items.length > 0 ? ['', title, ...items.map((item) => `  ${item}`)] : [];
  const lines = [
    `Wrote ${report.configFile}. It may hold secrets, so keep it out of version control.`,
    ...list(
      'Left behind:',
      report.leftBehind.map(({ what, why }) => `${what}: ${why}`),
    ),
    ...list('Still to do:', report.toDo),
    '',
    "OpenClaw's own tools, skills, cron jobs and past conversations do not come along.",
    `Next, run: turnstream check${config === undefined ? '' : ` --config ${JSON.stringify(config)}`}`,
  ];
  const printed = json ? JSON.stringify(report, null, 2).split('\n') : lines;
  process.stdout.write(printed.map((line) => `${visible(line)}\n`).join(''));
}
