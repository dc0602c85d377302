// Passes one of the agent's limits that no request can reach, since a gateway's backlog waits in its inbox.
import { NEVER } from 'rxjs';
import { createAgent, createHooks, type Outcome } from 'turnstream';
import { report } from '../timing.js';

const hooks = createHooks();
const limit = process.argv[2] ?? '';
const agent = createAgent({ hooks, model: () => NEVER });

/** Sends until a turn ends, which with this model can only be a refusal. */
async function flood(sessions: number): Promise<Outcome> {
  let first: Outcome | undefined;
  for (let sent = 0; sent < 200_000; sent++) {
    void agent.send({ sessionKey: `s${sent % sessions}`, content: 'Hello' }).then((outcome) => (first ??= outcome));
    if (sent % 100 === 0) await new Promise(setImmediate);
    if (first) return first;
  }
  throw new Error('Nothing was refused');
}

const FLOODS: Record<string, () => Promise<Outcome>> = {
  queuedPerSession: () => flood(1),
  queuedTotal: () => flood(Infinity),
  voidHandlers() {
    for (let added = 0; added < 100; added++) hooks.on('message_received', () => NEVER, { timeoutMs: 0 });
    return flood(Infinity);
  },
  imageChars: () =>
    agent.send({
      sessionKey: 's',
      content: 'Look',
      images: [{ mimeType: 'image/png', data: 'A'.repeat(80_000_000) }],
    }),
};

report((await FLOODS[limit]?.())?.reason);
