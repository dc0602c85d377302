import type { Command } from 'commander';

export function declare(program: Command): void {
  program
    .command('replay')
    .description('Run a recording against today’s plugins, and print the decisions that changed')
    .argument('<file>', 'a recording')
    .option('--config <file>', 'the config whose plugins to try (default: turnstream.json5)')
    .option('--json', 'print the whole report as JSON')
    .action(async (file: string, options: { config?: string; json?: boolean }) => {
      const { replayCommand } = await import('./replay-work.js');
      await replayCommand(file, options);
    });
}
