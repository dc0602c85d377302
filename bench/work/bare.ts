// The least that a durable webhook takes: one row and one commit per request, flushed as the gateway's are.
// It checks no token and no field, and keeps no index.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import Libsql from 'libsql';

const db = new Libsql('inbox.sqlite');
db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE jobs (run_id TEXT, job TEXT)');
const insert = db.prepare('INSERT INTO jobs VALUES (?, ?)');

const server = createServer((request, response) => {
  let body = '';
  request.setEncoding('utf8').on('data', (text: string) => (body += text));
  request.on('end', () => {
    const runId = randomUUID();
    insert.run([JSON.stringify(runId), body]);
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ ok: true, runId }));
  });
}).listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
