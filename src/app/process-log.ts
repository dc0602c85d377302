import type { Logger } from '../../operators/types.js';
import { messageOf, placeOf } from '../errors/errors.js';

const toStderr = (message: string): void => void process.stderr.write(`${message}\n`);

export const stderrLogger = { info: toStderr, warn: toStderr, error: toStderr };

/** Logs what a plugin's timer, listener or dropped promise throws, which would otherwise end every session's turn. */
export function outliveStrayErrors(logger: Logger): void {
  process.on('unhandledRejection', (error) => logger.error(`A promise was left to fail: ${messageOf(error)}`));
  let ofOutput: unknown;
  for (const stream of [process.stdout, process.stderr])
    stream.prependListener('error', (error: Error) => (ofOutput = error));
  process.on('uncaughtException', (error) => {
    // With output lost, as on a full disk, going on would pass for success.
    if (error === ofOutput) process.exitCode = 1;
    logger.error(`An error was thrown outside any handler: ${messageOf(error)}${placeOf(error)}`);
    if (error === ofOutput) process.exit();
  });
}
