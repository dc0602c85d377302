// Serves a React page on the AI SDK's `useChat`. Run it with `npm run example:chat`.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { chatHandler } from 'turnstream/ui';
import { agent } from './agent.js';

const chat = chatHandler({
  agent,
  authorize({ headers }, { chatId }) {
    // Each browser stands for a user. A real app looks its signed-in user up here.
    const { visitor } = parse(headers.get('cookie') ?? '', 'visitor');
    if (!visitor) return undefined;
    return {
      // The page chooses `chatId`, so only the user's id keeps one person out of another's chat.
      sessionKey: JSON.stringify([visitor, chatId]),
      // The person at the page may confirm a small refund. A larger one would go to the agent's `approve`.
      canApprove: ({ toolName, params }) => toolName === 'refund' && Number(params.euros) <= 100,
    };
  },
  toolResults: ['refund'],
});

const { outputFiles } = await build({
  entryPoints: ['page.tsx', 'page.css'].map((name) => fileURLToPath(new URL(name, import.meta.url))),
  outdir: '/',
  bundle: true,
  minify: true,
  format: 'esm',
  write: false,
});
const built = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? '';

const HTML = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>turnstream chat</title><link rel="stylesheet" href="/page.css"><script type="module" src="/page.js"></script>`;

const app = new Hono()
  .all('/api/chat/*', ({ req }) => chat(req.raw))
  .get('/page.js', (c) => c.body(built('.js'), 200, { 'content-type': 'text/javascript' }))
  .get('/page.css', (c) => c.body(built('.css'), 200, { 'content-type': 'text/css' }))
  .get('/', (c) => {
    setCookie(c, 'visitor', getCookie(c, 'visitor') ?? randomUUID(), { httpOnly: true, sameSite: 'Lax' });
    return c.html(HTML);
  });

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) =>
  console.log(`The chat is at http://127.0.0.1:${port}/\nPress Ctrl-C to stop.`),
);
