import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, parse } from 'node:path';
import Libsql from 'libsql';

export const WEBHOOK_TOKEN = 'dummy-token-for-senders';
export const OPERATOR_TOKEN = 'dummy-token-for-the-operator';

/** A server in a process of its own. It sends its port over the IPC channel, and then answers questions there. */
export interface Server {
  readonly child: ChildProcess;
  readonly port: number;
  ask<Answer>(question: string): Promise<Answer>;
  kill(signal?: NodeJS.Signals): Promise<void>;
}

/** Gives `work` a folder, which is removed afterwards. */
export async function inScratch<Result>(work: (home: string) => Promise<Result>): Promise<Result> {
  const home = mkdtempSync(join(tmpdir(), 'turnstream-bench-'));
  try {
    return await work(home);
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** What the process writes to stderr is kept in `server.log`. */
export async function startServer(
  home: string,
  file: string,
  args: string[],
  execArgv: string[] = [],
): Promise<Server> {
  const log = join(home, 'server.log');
  appendFileSync(log, '');
  const env = { HOME: home };
  const child = fork(file, args, { cwd: home, env, execArgv, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
  child.stderr?.on('data', (text: Buffer) => appendFileSync(log, text));
  const killNow = (): void => void child.kill('SIGKILL');
  process.on('exit', killNow);
  const ended = once(child, 'close').finally(() => process.off('exit', killNow));
  const next = async <Answer>(): Promise<Answer> => {
    const heard = await Promise.race([once(child, 'message'), ended.then(() => undefined)]);
    if (!heard) throw new Error(`The server has ended:\n${readFileSync(log, 'utf8').slice(-4000)}`);
    return heard[0] as Answer;
  };
  return {
    child,
    port: await next<number>(),
    ask(question) {
      child.send(question, () => undefined);
      return next();
    },
    async kill(signal = 'SIGKILL') {
      child.kill(signal);
      await ended;
    },
  };
}

export interface ServeOptions {
  /** The file of a plugin, which sends the port. */
  readonly plugin: string;
  readonly config?: {
    readonly gateway?: object;
    readonly hooks?: object;
    readonly plugins?: { readonly entries: object };
    readonly [key: string]: unknown;
  };
  readonly execArgv?: string[];
}

/** Starts the built `turnstream serve` on a free port of loopback, with its state in `home`. */
export function serve(dir: string, home: string, { plugin, config, execArgv }: ServeOptions): Promise<Server> {
  const hooks = { allowConversationAccess: true };
  const whole = {
    ...config,
    stateDir: '.',
    gateway: { port: 0, token: OPERATOR_TOKEN, ...config?.gateway },
    hooks: { enabled: true, token: WEBHOOK_TOKEN, allowRequestSessionKey: true, ...config?.hooks },
    plugins: { load: { paths: [plugin] }, entries: { ...config?.plugins?.entries, [parse(plugin).name]: { hooks } } },
  };
  writeFileSync(join(home, 'turnstream.json5'), JSON.stringify(whole));
  return startServer(home, join(dir, 'dist/cli.js'), ['serve'], execArgv);
}

/** One column of the inbox in `home`. Each text in it is JSON. */
export function stored<Value>(home: string, sql: string): Value[] {
  const db = new Libsql(join(home, 'inbox.sqlite'));
  const rows = db.prepare(sql).raw().all([]) as [string][];
  db.close();
  return rows.map(([text]) => JSON.parse(text) as Value);
}
