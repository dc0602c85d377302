import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UserError } from '../errors/user-error.js';

export function declare(program: Command): void {
  program
    .command('copy-state')
    .description("copy a state folder into the config's databaseUrl; safe to run again")
    .argument('[folder]', "the state folder (default: the config's stateDir)")
    .option('--config <file>', 'the config file (default: turnstream.json5)')
    .action(async (folder: string | undefined, options: { config?: string }) => {
      const { loadConfig } = await import('../app/config/load.js');
      const { config, configFile, stateDir } = await loadConfig(options.config);
      if (!config.databaseUrl) throw new UserError(`${configFile}: Set databaseUrl to the database to copy into`);
      const { copyState } = await import('../storage/postgres/copy/copy-state.js');
      const { problems, ...added } = await copyState(resolve(folder ?? stateDir), config.databaseUrl);
      const counts = Object.entries(added).map(([kind, count]) => `${kind} ${count}`);
      process.stdout.write(`Copied: ${counts.join(', ')}\n`);
      if (problems.length > 0) throw new UserError(['Not copied:', ...problems].join('\n'));
    });
}
