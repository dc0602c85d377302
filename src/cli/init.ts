import type { Command } from 'commander';

const NEXT = `Next:
  npx turnstream run hello                One turn, with the offline demo model
  npx turnstream serve                    The gateway and the inspector
  npm install --save-dev tsx              What runs a test in TypeScript
  npx tsx --test plugins/weather.test.ts  The plugin's test

Conversations and the operator's token go in .turnstream, which git ignores.
The tutorial is in node_modules/turnstream/docs/tutorial.md.`;

export function declare(program: Command): void {
  program
    .command('init')
    .description('write a commented config, and a first plugin with its test')
    .action(async () => {
      const { writeStarter } = await import('../app/init.js');
      console.log(`Wrote ${writeStarter().join(', ')}.\n\n${NEXT}`);
    });
}
