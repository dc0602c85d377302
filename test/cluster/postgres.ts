import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from 'pg';

const DEBIAN = '/usr/lib/postgresql';
/** PostgreSQL refuses to run as root. */
const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

export interface Server {
  readonly url: string;
  close(): Promise<void>;
}

/** The folder of the newest server programs. */
export function programs(): string | undefined {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  return [
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    ...(process.env.PATH ?? '').split(delimiter),
  ].find((dir) => existsSync(join(dir, 'initdb')));
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A new server on loopback, with default durability. `crash` stops it with no shutdown. */
export async function scratchServer(): Promise<Server & { crash(): Promise<unknown>; start(): Promise<unknown> }> {
  const bin = programs();
  if (!bin) {
    throw new Error('There is no PostgreSQL to use. Install one (apt-get install postgresql), or set DATABASE_URL');
  }
  const dir = mkdtempSync(join(tmpdir(), 'turnstream-pg-'));
  if (NOBODY) chownSync(dir, NOBODY.uid, NOBODY.gid);
  const run = (program: string, ...args: string[]): Promise<unknown> =>
    promisify(execFile)(join(bin, program), ['-D', 'data', ...args], {
      cwd: dir,
      env: { PATH: process.env.PATH, LC_ALL: 'C' },
      ...NOBODY,
    });
  const password = randomBytes(12).toString('hex');
  writeFileSync(join(dir, 'password'), password);
  await run('initdb', '-U', 'turnstream', '--pwfile=password', '-A', 'scram-sha-256', '-E', 'UTF8', '--no-sync');
  const port = await freePort();
  const settings = `-h 127.0.0.1 -p ${port} -c unix_socket_directories= -c max_connections=300`;
  const start = (): Promise<unknown> => run('pg_ctl', 'start', '-l', 'log', '-o', settings);
  const crash = (): Promise<unknown> => run('pg_ctl', 'stop', '-m', 'immediate');
  await start();
  return {
    url: `postgres://turnstream:${password}@127.0.0.1:${port}/postgres`,
    start,
    crash,
    async close() {
      if (existsSync(join(dir, 'data/postmaster.pid'))) await crash();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** The server that DATABASE_URL names, or else a scratch one. */
export async function someServer(): Promise<Server> {
  const url = process.env.DATABASE_URL;
  return url ? { url, close: () => Promise.resolve() } : scratchServer();
}

export async function query<Row>(url: string, text: string): Promise<Row[]> {
  const client = new Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows as Row[];
  } finally {
    await client.end();
  }
}

/** Makes an empty database beside the one named, which is left alone. */
export async function newDatabase(serverUrl: string, options = "ENCODING 'UTF8'"): Promise<Server> {
  const name = `turnstream_test_${randomBytes(6).toString('hex')}`;
  await query(serverUrl, `CREATE DATABASE ${name} TEMPLATE template0 ${options}`);
  const url = new URL(serverUrl);
  url.pathname = name;
  return { url: url.href, close: async () => void (await query(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`)) };
}
