import { checkServe } from '../app/check.js';
import type { Flags } from './operator/print.js';
import { Screen } from './screen.js';

const counted = (count: number, thing: string): string => `${count} ${thing}${count === 1 ? '' : 's'}`;

export async function check({ config, json }: Flags): Promise<void> {
  // What a plugin prints as it loads is no part of the report.
  const screen = new Screen();
  const { problems, warnings } = await checkServe(config);
  const lines = [
    ...warnings.map((text) => `warning  ${text}`),
    ...problems.map((text) => `problem  ${text}`),
    `${problems.length > 0 ? counted(problems.length, 'problem') : 'Nothing'} would stop serve.`,
  ].map((line) => line.replaceAll('\n', '\n         '));
  screen.reply(`${json ? JSON.stringify({ problems, warnings }, null, 2) : lines.join('\n')}\n`);
  // A plugin may have started a timer as it registered.
  screen.flush(() => process.exit(problems.length > 0 ? 1 : 0));
}
