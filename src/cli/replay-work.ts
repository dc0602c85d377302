import { loadConfig } from '../app/config/load.js';
import { outliveStrayErrors, stderrLogger } from '../app/process-log.js';
import { readRecording, replayWith } from '../app/replay.js';
import { UserError } from '../errors/user-error.js';
import { describeReport } from './replay-report.js';
import { Screen } from './screen.js';

export async function replayCommand(
  file: string,
  { config, json }: { config?: string; json?: boolean },
): Promise<void> {
  const recording = await readRecording(file);
  for (const line of recording.torn ?? [])
    console.error(`${file}:${line}: This line is cut short or damaged, and is left out`);
  // What a plugin prints is no part of the report.
  const screen = new Screen();
  outliveStrayErrors(stderrLogger);
  const report = await replayWith(await loadConfig(config), recording);
  const printed = json ? JSON.stringify(report, undefined, 2) : describeReport(report);
  screen.reply(`${printed}\n`);
  await new Promise<void>((flushed) => screen.flush(flushed));
  if (report.replayed === 0) throw new UserError(`${file}: No turn in it could be replayed`);
  // A plugin may have left a timer running.
  process.exit(report.changed.length > 0 ? 1 : 0);
}
