import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { ReadBuffer, serializeMessage, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import type { McpServerOptions } from './config.js';

const GRACE_MS = 1_000;

/** Its input ends when this process does, by `kill -9` too. It then ends the group that it was given. */
const WATCHDOG = 'read -r line; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

/**
 * MCP's stdio transport, with the server in a process group of its own. The client's stock one signals only its
 * direct child, which is often just `npx` or a shell, and lets the Ctrl-C that aborts a turn kill every server.
 */
export class GroupTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  private child?: ChildProcessWithoutNullStreams;
  private exited = false;
  private closed?: Promise<unknown>;

  constructor(
    private readonly command: string,
    private readonly options: McpServerOptions,
    private readonly onStderr: (text: string) => void,
  ) {}

  /** The client knows a stdio transport by this and `stderr`. */
  get pid(): number | undefined {
    return this.child?.pid;
  }

  get stderr(): Readable | undefined {
    return this.child?.stderr;
  }

  async start(): Promise<void> {
    const { args = [], env, cwd } = this.options;
    const child = spawn(this.command, args, { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: true });
    if (child.pid !== undefined) this.follow(child);
    await once(child, 'spawn');
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.child) throw new Error('The server has not started');
      // A write fails only when the server has gone, which `onclose` reports with a better reason.
      this.child.stdin.write(serializeMessage(message), (error) => (error && this.exited ? reject(error) : resolve()));
    });
  }

  async close(): Promise<void> {
    this.child?.stdin.end();
    const timers = [
      setTimeout(() => this.signal('SIGTERM'), GRACE_MS),
      setTimeout(() => this.signal('SIGKILL'), 2 * GRACE_MS),
    ];
    await this.closed;
    timers.forEach(clearTimeout);
  }

  private follow(child: ChildProcessWithoutNullStreams): void {
    this.child = child;
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'turnstream-watchdog', String(child.pid)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    }).on('error', (error) => this.onerror?.(error));
    const buffer = new ReadBuffer();
    child.stdin.on('error', () => undefined);
    child.stderr.setEncoding('utf8').on('data', this.onStderr);
    child.stdout.on('data', (chunk: Buffer) => this.read(buffer, chunk));
    child.on('exit', () => {
      this.signal('SIGKILL');
      this.exited = true;
      watchdog.kill('SIGKILL');
      // A descendant that left the group could keep the pipes open for ever.
      setTimeout(() => [child.stdout, child.stderr].forEach((pipe) => pipe.destroy()), GRACE_MS).unref();
    });
    this.closed = new Promise((resolve) => child.on('close', resolve)).then(() => this.onclose?.());
  }

  private read(buffer: ReadBuffer, chunk: Buffer): void {
    try {
      buffer.append(chunk);
    } catch (error) {
      // Past the size limit, an answer is lost, and its call would wait for nothing.
      this.onStderr(`\n${(error as Error).message}`);
      return this.signal('SIGKILL');
    }
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }

  private signal(name: NodeJS.Signals): void {
    try {
      // Once it has exited, its id may be another process's.
      if (this.child?.pid && !this.exited) process.kill(-this.child.pid, name);
    } catch {
      // The group is empty.
    }
  }
}
