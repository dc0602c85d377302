// A way to PostgreSQL, on loopback, that can cut or stall one connection at a statement of your choice.
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Blow {
  /** A stalled connection carries nothing more, and neither end hears that the other has closed it. */
  readonly how: 'cut' | 'stall';
  /** Before the server gets the statement, or after it has run it and before its answer comes. */
  readonly when: 'before' | 'after';
}

export interface Statement {
  /** The statement with its values, after all that both sides have said in its transaction. */
  readonly said: string;
  /** It is a COMMIT, or stands alone. */
  readonly commits: boolean;
}

export interface Proxy {
  readonly url: string;
  /** Asked about every statement. */
  strike: (statement: Statement) => Blow | undefined;
  /** Lets through what was stalled on its way to the server, and resolves once those connections are done. */
  thaw(): Promise<void>;
  close(): void;
}

/** ReadyForQuery, whose last byte is `I` outside a transaction. */
const READY = 'Z\0\0\0\x05';
/** Parse, Bind, Describe, Execute and Flush, which a Sync completes. */
const PARTS = 'PBDEH';

/** Gives a function that takes a client's bytes, and calls back with each whole request. */
function requests(onRequest: (bytes: Buffer, isStatement: boolean) => void): (bytes: Buffer) => void {
  let unread = Buffer.alloc(0);
  let at = 0;
  // Only the first message has no type.
  let typeBytes = 0;
  return (bytes) => {
    unread = Buffer.concat([unread, bytes]);
    while (unread.length >= at + typeBytes + 4) {
      const end = at + typeBytes + unread.readInt32BE(at + typeBytes);
      if (unread.length < end) return;
      const type = typeBytes ? unread.toString('latin1', at, at + 1) : 'start';
      [at, typeBytes] = [end, 1];
      if (PARTS.includes(type)) continue;
      const request = unread.subarray(0, end);
      [unread, at] = [unread.subarray(end), 0];
      onRequest(request, type === 'Q' || type === 'S');
    }
  };
}

export async function startProxy(databaseUrl: string): Promise<Proxy> {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port || 5432), noDelay: true };
  const sockets = new Set<Socket>();
  const frozen = new Map<Socket, Buffer>();

  function carry(near: Socket): void {
    const far = connect(target);
    let said = '';
    let inTransaction = false;
    let blow: Blow | undefined;
    const land = (): unknown => blow?.how === 'cut' && [near.destroy(), far.destroy()];

    const request = requests((bytes, isStatement) => {
      if (blow) return;
      const text = bytes.toString('latin1');
      said = inTransaction ? said + text : text;
      const commits = inTransaction ? text.startsWith('COMMIT', 5) : !text.startsWith('BEGIN', 5);
      blow = isStatement ? proxy.strike({ said, commits }) : undefined;
      if (blow?.when !== 'before') far.write(bytes);
      else if (!land()) frozen.set(far, bytes);
    });
    near.on('data', request).on('close', () => blow?.how !== 'stall' && far.destroy());
    far.on('close', () => (frozen.delete(far), blow?.how !== 'stall' && near.end()));
    far.on('data', (bytes: Buffer) => {
      const text = bytes.toString('latin1');
      const ready = text.startsWith(READY, text.length - 6);
      if (ready) inTransaction = !text.endsWith('I');
      if (inTransaction) said += text;
      if (!blow) near.write(bytes);
      else if (ready) land();
    });
    for (const socket of [near, far]) {
      sockets.add(socket.on('error', () => undefined).on('close', () => sockets.delete(socket)));
    }
  }

  const server = createServer({ noDelay: true }, carry);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  url.searchParams.set('sslmode', 'disable');
  const proxy: Proxy = {
    url: url.href,
    strike: () => undefined,
    async thaw() {
      await Promise.all([...frozen].map(([far, bytes]) => new Promise((done) => far.end(bytes).on('close', done))));
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}
