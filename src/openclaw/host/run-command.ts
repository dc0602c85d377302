import { execFile } from 'node:child_process';
import { misspelling } from './misspelt.js';
import type { ProcessResult, RunCommand } from './types.js';

const MOST_OUTPUT_BYTES = 16 * 1024 * 1024;
/** What `timeout(1)` exits with. */
const TIMED_OUT = 124;

const OPTIONS = ['timeoutMs', 'noOutputTimeoutMs', 'cwd', 'env', 'input', 'signal', 'maxOutputBytes'];

/** Runs a program, with no shell. It rejects only if the program cannot start: any ending is a result. */
export const runCommandWithTimeout: RunCommand = (argv, given) =>
  new Promise((resolve, reject) => {
    const options = typeof given === 'number' ? { timeoutMs: given } : { ...given };
    const { timeoutMs, noOutputTimeoutMs, cwd, input, signal, maxOutputBytes } = options;
    const [program, ...args] = Array.isArray(argv) ? (argv as string[]) : [];
    if (!program) throw new TypeError('runCommandWithTimeout takes a list: the program, and then its arguments');
    const slip = misspelling(options, OPTIONS);
    if (slip) throw new TypeError(`The options of runCommandWithTimeout are wrong: ${slip}`);
    signal?.throwIfAborted();

    let stopped: ProcessResult['termination'] | undefined;
    const env = { ...process.env, ...options.env };
    const maxBuffer = typeof maxOutputBytes === 'number' ? maxOutputBytes : MOST_OUTPUT_BYTES;
    const child = execFile(program, args, { cwd, env, maxBuffer, killSignal: 'SIGKILL' }, (error, stdout, stderr) => {
      [deadline, silence].forEach(clearTimeout);
      signal?.removeEventListener('abort', abort);
      const { pid, killed, exitCode, signalCode } = child;
      if (pid === undefined) return reject(error ?? new Error(`${program} did not start`));
      const termination = stopped ?? (signalCode ? 'signal' : 'exit');
      resolve({
        ...{ pid, stdout, stderr, killed, termination, signal: signalCode },
        code: termination.endsWith('timeout') ? exitCode || TIMED_OUT : exitCode,
        noOutputTimedOut: termination === 'no-output-timeout',
        outputLimitExceeded: error?.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER',
      });
    });

    const pipes = [child.stdout, child.stderr];
    function stop(why: typeof stopped): void {
      stopped ??= why;
      child.kill('SIGKILL');
      // What the program started may still hold them open.
      for (const pipe of pipes) pipe?.destroy();
    }
    const abort = (): void => stop('signal');
    const deadline = timeoutMs ? setTimeout(stop, timeoutMs, 'timeout') : undefined;
    const silence = noOutputTimeoutMs ? setTimeout(stop, noOutputTimeoutMs, 'no-output-timeout') : undefined;
    for (const pipe of pipes) pipe?.on('data', () => silence?.refresh());
    signal?.addEventListener('abort', abort);
    // A program need not read its input.
    child.stdin?.on('error', () => undefined).end(input);
  });
