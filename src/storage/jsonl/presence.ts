// A process shows that it lives by listening on one socket in the store's folder. The system closes that socket
// however the process dies, and unlike a process id it is never reused and means the same in every container.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { codeOf, remove } from '../files.js';

/** macOS's limit, the lowest. Node cuts a longer path short without a word. */
const SOCKET_PATH_BYTES = 103;

interface Listening {
  readonly id: string;
  close(): void;
}

export class Presence {
  private users = 0;
  private listening?: Promise<Listening>;
  /** One connection per other holder, kept while it lives: asking again and again would fill a busy one's backlog. */
  private readonly watched = new Map<string, Promise<boolean>>();

  constructor(private readonly dir: string) {}

  /** Gives the id that this process takes locks under, which is alive until each `enter` has had its `leave`. */
  async enter(): Promise<string> {
    this.users++;
    return (await (this.listening ??= this.listen())).id;
  }

  async leave(): Promise<void> {
    if (--this.users > 0) return;
    const { listening } = this;
    this.listening = undefined;
    (await listening)?.close();
  }

  async isAlive(id: string): Promise<boolean> {
    const pid = /^pid(\d+)-/.exec(id)?.[1];
    if (pid) return isRunning(Number(pid));
    if (!this.watched.has(id)) this.watched.set(id, this.watch(id));
    return (await this.watched.get(id)) !== false;
  }

  private async listen(): Promise<Listening> {
    const id = randomBytes(8).toString('hex');
    const watchers = new Set<Socket>();
    const server = createServer((socket) => {
      watchers.add(socket.unref().resume());
      socket.on('error', () => undefined).on('close', () => watchers.delete(socket));
    }).unref();
    // A connection that cannot be accepted still counts as a sign of life.
    server.on('error', () => undefined);
    try {
      await this.atAddress(id, (path) => once(server.listen({ path, exclusive: true }), 'listening'));
    } catch {
      // Some file systems, such as a folder shared with a virtual machine, cannot hold a socket.
      return { id: `pid${process.pid}-${id}`, close: () => undefined };
    }
    const close = (): void => {
      server.close();
      for (const socket of watchers) socket.destroy();
      remove(this.fileOf(id));
    };
    return { id, close };
  }

  private async watch(id: string): Promise<boolean> {
    try {
      await this.atAddress(id, (path) => {
        const socket = connect(path).resume();
        socket.on('error', () => undefined).on('close', () => this.watched.delete(id));
        return once(socket, 'connect').then(() => socket.unref());
      });
      return true;
    } catch (error) {
      this.watched.delete(id);
      // Only these two prove that nobody listens.
      const { syscall, code } = error as NodeJS.ErrnoException;
      if (syscall !== 'connect' || (code !== 'ECONNREFUSED' && code !== 'ENOENT')) return true;
      remove(this.fileOf(id));
      return false;
    }
  }

  private fileOf(id: string): string {
    return join(this.dir, id);
  }

  private async atAddress(id: string, use: (path: string) => Promise<unknown>): Promise<unknown> {
    if (process.platform === 'win32') return use(`\\\\.\\pipe\\turnstream-${id}`);
    if (Buffer.byteLength(this.fileOf(id)) <= SOCKET_PATH_BYTES) return use(this.fileOf(id));
    const shortcut = mkdtempSync('/tmp/turnstream-');
    try {
      symlinkSync(this.dir, join(shortcut, 'to'));
      return await use(join(shortcut, 'to', id));
    } finally {
      rmSync(shortcut, { recursive: true });
    }
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}
