// The operator's routes: those of the gateway that has the inbox, or else the same ones, served in this process.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { throwError } from 'rxjs';
import { openApp, type AppOptions } from '../../app/app.js';
import { loadConfig, type LoadedConfig } from '../../app/config/load.js';
import { eraseFilesOf } from '../../app/erase/places.js';
import { stderrLogger as logger } from '../../app/process-log.js';
import { isTaken, openBackend, publishedAddress, readToken, tokenFile } from '../../app/serve/state.js';
import { unreachedBy } from '../../app/serve/unreached.js';
import { messageOf, UserError } from '../../errors/errors.js';
import { outageLog } from '../../errors/outage-log.js';
import { gatewayDesk } from '../../gateway/approvals.js';
import { apiMount } from '../../gateway/http/operator/route.js';
import { runRoutes, sessionRoutes } from '../../gateway/http/operator/index.js';
import type { Backend } from '../../gateway/queue/backend.js';
import { Jobs } from '../../gateway/queue/jobs.js';
import { Notices } from '../../gateway/queue/notices.js';
import { Whereabouts } from '../../gateway/queue/whereabouts.js';
import { forgetting } from '../../gateway/upkeep/forget.js';
import { HttpError } from '../../http/body.js';
import { printable } from '../../messages/printable.js';
import type { Flags } from './print.js';

/** How long to wait for whoever has the inbox and no address: another command, or a gateway that starts or stops. */
const PATIENCE_MS = 15_000;
const PAUSE_MS = 100;

export interface Connection {
  /** It has the inbox to itself, so nothing runs the jobs. */
  readonly alone: boolean;
  fetch(path: string, init: RequestInit): Promise<Response | undefined>;
  close?(): Promise<void>;
}

/** The features that are opened if no gateway serves the call. */
type Needs = NonNullable<AppOptions['only']>;

async function inProcess(loaded: LoadedConfig, backend: Backend, only: Needs): Promise<Connection> {
  const app = await openApp(loaded, {
    only,
    logger: { ...logger, info: undefined },
    model: () => throwError(() => new Error('This command runs no turn')),
    store: backend.store,
    counters: backend.counters,
  }).catch(async (error: unknown) => {
    await backend.close();
    throw error;
  });
  const { agent, hooks } = app;
  const notices = new Notices(backend.bus);
  const started = {
    agent,
    get unreached() {
      return unreachedBy(loaded);
    },
  };
  const parts = {
    jobs: new Jobs(backend, notices, outageLog(logger)),
    whereabouts: new Whereabouts(),
    started: () => started,
  };
  const services = { ...parts, approvals: gatewayDesk({ ...parts, notices, logger }) };
  forgetting(hooks, { backend, notices, approvals: services.approvals });
  eraseFilesOf(hooks, loaded);
  const api = apiMount({ ...runRoutes(services), ...sessionRoutes(services) });
  return {
    alone: !backend.bus,
    async fetch(path, init) {
      try {
        return await api.fetch(new Request(`http://localhost${path}`, init));
      } catch (error) {
        if (error instanceof HttpError) return error.toResponse();
        throw error;
      }
    },
    async close() {
      await app.close();
      notices.close();
      await backend.close();
    },
  };
}

function overHttp({ config, configFile, stateDir }: LoadedConfig, address: string): Connection {
  const file = tokenFile(stateDir);
  const token = config.gateway?.token ?? (existsSync(file) ? readToken(file) : '');
  const refused = `The gateway at ${address} was started with another token. Set gateway.token in ${configFile} to it`;
  return {
    alone: false,
    async fetch(path, init) {
      const headers = { authorization: `Bearer ${token.trim()}` };
      const response = await fetch(address + path, { ...init, headers, redirect: 'error' }).catch((error: unknown) => {
        const { cause } = error as Error;
        // Not the error's own message, which quotes a header that is malformed.
        const why = cause === undefined ? 'the token cannot be sent' : messageOf(cause);
        throw new UserError(`A gateway is using ${stateDir}, and cannot be reached at ${address}: ${why}`);
      });
      const isOurs = response.headers.get('content-type')?.includes('json');
      if (!isOurs && [401, 429].includes(response.status)) throw new UserError(refused);
      return isOurs ? response : undefined;
    },
  };
}

async function connect(loaded: LoadedConfig, needs: Needs): Promise<Connection> {
  const { config, stateDir } = loaded;
  // In the wrong folder, an empty list would pass for an answer.
  if (config.databaseUrl === undefined && !existsSync(stateDir)) {
    throw new UserError(`There is no state folder at ${stateDir}. Run this where the config is, or give --config`);
  }
  for (let waited = 0; waited < PATIENCE_MS; waited += PAUSE_MS) {
    try {
      return await inProcess(loaded, await openBackend(loaded), needs);
    } catch (error) {
      if (!isTaken(error)) throw error;
    }
    const address = publishedAddress(loaded);
    if (address) return overHttp(loaded, address);
    await sleep(PAUSE_MS);
  }
  throw new UserError(`Another process is using the inbox in ${stateDir}, and has left no address. Try again later`);
}

/** Calls the operator's routes. A refusal is a `UserError`. */
export class Api {
  constructor(readonly connection: Connection) {}

  /** Reads every page of a list. `field` holds a page's items. */
  async all<Item>(path: string, field: string, query: Record<string, string> = {}): Promise<Item[]> {
    const items: Item[] = [];
    let after: string | undefined;
    do {
      const search = new URLSearchParams({ ...query, limit: '1000', ...(after && { after }) });
      const page = await this.call<Record<string, unknown>>(`${path}?${search.toString()}`, {});
      items.push(...(page[field] as Item[]));
      after = page.next as string | undefined;
    } while (after);
    return items;
  }

  post<Answer>(path: string, body: object = {}): Promise<Answer> {
    return this.call(path, { method: 'POST', body: JSON.stringify(body) });
  }

  private async call<Answer>(path: string, init: RequestInit): Promise<Answer> {
    const response = await this.connection.fetch(path, init);
    if (!response) throw new UserError(`The gateway has no route ${path}`);
    const answer: unknown = await response.json();
    if (response.ok) return answer as Answer;
    throw new UserError(printable(`Not done: ${(answer as { error: string }).error}`));
  }
}

/** The inbox is given up before anything is printed, since a pager may take its time and a gateway wants to start. */
export async function withApi<Value>(
  { config }: Flags,
  use: (api: Api) => Promise<Value>,
  needs: Needs = [],
): Promise<Value> {
  const connection = await connect(await loadConfig(config), needs);
  try {
    return await use(new Api(connection));
  } finally {
    await connection.close?.();
  }
}
