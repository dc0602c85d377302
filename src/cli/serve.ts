import type { Command } from 'commander';

export function declare(program: Command): void {
  program
    .command('serve')
    .description('take webhooks and messages over HTTP, and run their turns')
    .option('--config <file>', 'the config file (default: turnstream.json5)')
    .action(async ({ config }: { config?: string }) => {
      const { serve } = await import('../app/serve/serve.js');
      await serve(config);
    });
}
