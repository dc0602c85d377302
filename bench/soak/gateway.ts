// The gateway under test: its starts and kills, and the folder of its transcripts.
import { once } from 'node:events';
import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inScratch, serve, type ServeOptions, type Server } from '../server.js';
import { answerTo, hangUp, open } from './client.js';
import { SMALL_HEAP } from './limits.js';
import { startOutside, type Outside } from './outside.js';

const PATIENCE_MS = 90_000;

/** Gives up in silence: the audit finds whatever was stuck. */
export async function until(done: () => boolean | Promise<boolean>, everyMs = 5): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end && !(await done());) await sleep(everyMs);
}

export class Gateway {
  server!: Server;

  constructor(
    readonly dir: string,
    readonly home: string,
    private readonly config: ServeOptions['config'],
  ) {
    mkdirSync(join(home, 'transcripts'));
    this.setStore('up');
  }

  async start(): Promise<void> {
    this.server = await serve(this.dir, this.home, {
      plugin: fileURLToPath(new URL('plugin.ts', import.meta.url)),
      execArgv: [SMALL_HEAP, '--expose-gc'],
      config: this.config,
    });
  }

  async killAndStart(): Promise<void> {
    // Throws if the gateway has died by itself.
    await this.server.ask('vitals');
    await this.server.kill();
    await this.start();
  }

  /** Starts it again whenever it dies, until `work` is done. Gives how often it did. */
  async supervise(work: Promise<unknown>): Promise<number> {
    const done = work.then(() => false);
    let deaths = 0;
    while (await Promise.race([once(this.server.child, 'exit'), done])) {
      deaths++;
      await this.start();
    }
    return deaths;
  }

  /** Permissions do not stop root, so the folder is a link, which is turned to a file in one step. */
  setStore(state: 'up' | 'down'): void {
    symlinkSync(state === 'up' ? 'transcripts' : 'server.log', join(this.home, 'link'));
    renameSync(join(this.home, 'link'), join(this.home, 'sessions'));
  }

  /** Waits until no job is queued, waiting or running. */
  drain(): Promise<void> {
    const owed = (): Promise<{ text: string }> =>
      answerTo(open(this.server.port, '/api/runs?status=owed&limit=1', 'GET').end()).catch(() => ({ text: '' }));
    return until(async () => (await owed()).text.includes('"runs":[]'), 100);
  }
}

const configFor = ({ url }: Outside) => ({
  providers: { mock: { api: 'openai-compatible', baseUrl: url, apiKey: 'dummy', maxRetries: 1 } },
  channels: { replies: { url: `${url}/replies` } },
  limits: { modelSilenceMs: 2000 },
  hooks: { presets: ['gmail'] },
});

/** Gives `work` a running gateway with these keys in its config, and the world that it talks to. */
export async function withGateway<Result>(
  dir: string,
  config: ServeOptions['config'],
  work: (gateway: Gateway, outside: Outside) => Promise<Result>,
): Promise<Result> {
  const outside = await startOutside();
  try {
    return await inScratch(async (home) => {
      const gateway = new Gateway(dir, home, { ...configFor(outside), ...config });
      await gateway.start();
      return work(gateway, outside).finally(() => gateway.server.kill());
    });
  } finally {
    outside.close();
    hangUp();
  }
}
