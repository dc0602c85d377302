// The reference server over streamable HTTP. Its own launcher listens on every interface; this one only on loopback.
import { randomUUID } from 'node:crypto';
import { createServer as createHttpServer } from 'node:http';
import { argv, stdout } from 'node:process';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js';

const sessions = new Map();

async function begin() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await createServer().server.connect(transport);
  const { onmessage } = transport;
  transport.onmessage = (message, extra) => {
    stdout.write(`got ${message.method} ${message.params?.name}\n`);
    onmessage(message, extra);
  };
  return transport;
}

const http = createHttpServer(async (request, response) => {
  if (request.headers.authorization !== 'Bearer dummy') return response.writeHead(403).end();
  const id = request.headers['mcp-session-id'];
  const transport = id ? sessions.get(id) : await begin();
  return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
}).listen(Number(argv[2]), '127.0.0.1', () => stdout.write(`port ${http.address().port}\n`));
