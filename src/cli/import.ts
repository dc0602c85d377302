import type { Command } from 'commander';
import { visible } from '../messages/printable.js';

export function declare(program: Command): void {
  program
    .command('import')
    .description("write a config from OpenClaw's, and list what was left behind")
    .argument('<file>', 'an openclaw.json, which is only read')
    .option('--config <file>', 'the config file to write (default: turnstream.json5)')
    .option('--force', 'replace that file if it is there')
    .option('--json', 'print JSON')
    .action(async (from: string, { config, force, json }: { config?: string; force?: boolean; json?: boolean }) => {
      const { importConfig } = await import('../app/import/import-config.js');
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
    });
}
