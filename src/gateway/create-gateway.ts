import { Subscription, tap, type Observable } from 'rxjs';
import { safeLogger } from '../async/detached.js';
import type { AgentOptions } from '../agent/options.js';
import { onForget } from '../hooks/forgetting.js';
import { registryOf } from '../hooks/registry.js';
import { liveOnly } from '../hooks/trace.js';
import { checkOptions } from '../messages/options.js';
import { systemEventsPlugin } from '../sessions/system-events.js';
import { gatewayDesk } from './approvals.js';
import type { Job } from './queue/backend.js';
import { isChat, type AllChannels } from './chats/channels/config.js';
import { post } from './chats/channels/post.js';
import { Refusal } from './chats/channels/refusal.js';
import { Chats } from './chats/chats.js';
import { withSource } from './chats/source.js';
import type { HeartbeatConfig, RetentionConfig } from './config.js';
import { forgetting } from './upkeep/forget.js';
import { heartbeats } from './upkeep/heartbeat.js';
import { housekeeping, pruning } from './upkeep/housekeeping.js';
import { IntakeError, Jobs } from './queue/jobs.js';
import { intakeFor, type Routing } from './webhooks/intake.js';
import type { Mount } from './http/mount.js';
import { Notices } from './queue/notices.js';
import { operatorMount } from './http/operator/index.js';
import {
  optionsSchema,
  routesSchema,
  startSchema,
  type GatewayOptions,
  type GatewayRoutes,
  type GatewayStart,
} from './options.js';
import { outageLog } from '../errors/outage-log.js';
import { readinessMount } from './http/readiness.js';
import { createRouter } from './http/router.js';
import { Explainer } from './queue/explainer.js';
import { Runner } from './queue/runner.js';
import { Stopper } from './queue/stop.js';
import { Suspects } from './queue/suspects.js';
import { Waits } from './queue/waits.js';
import { Whereabouts } from './queue/whereabouts.js';
import { createWebhooks, type Webhooks } from './webhooks/index.js';
import { Worker } from './queue/worker.js';

/** Who is asking, for the count of failed tokens. `@hono/node-server` passes `incoming` by itself. */
export interface Client {
  readonly address?: string;
  readonly incoming?: { readonly socket: { readonly remoteAddress?: string } };
}

export interface Gateway extends Required<Pick<AgentOptions, 'deliver' | 'approve'>> {
  /**
   * Answers any request, with a 404 if it is for none of the gateway's routes. It never rejects. It reads paths from
   * the root, and checks signatures on the raw bytes, so mount it there, ahead of any body parser.
   */
  readonly fetch: (request: Request, client?: Client) => Promise<Response>;
  /** Fires `gateway_start`, and then runs the inbox's jobs, those left from before included. */
  start(running: GatewayStart): Promise<void>;
  /** Rejects if the routes are wrong. Otherwise gives the function that puts them in force. */
  prepareReload(routes: GatewayRoutes): Promise<() => void>;
  /** Stops intake, drains, puts unfinished jobs back and fires `gateway_stop`. The agent stays open. */
  stop(reason?: string): Promise<void>;
}

type Channel = AllChannels[string];
type Prepared = Routing<Channel> & RetentionConfig & { readonly webhooks: Webhooks; readonly commitChats: () => void };

function routingOf(config: AllChannels = {}, heartbeat: HeartbeatConfig = {}): Routing<Channel> {
  const channels = new Map(Object.entries(config));
  const [defaultChannel] = [...channels].find(([, channel]) => channel.default ?? channels.size === 1) ?? [];
  const { channel = defaultChannel } = heartbeat;
  if (channel !== undefined && !channels.has(channel)) {
    throw new TypeError(`heartbeat.channel is "${channel}", and there is no such entry in channels`);
  }
  return { channels, defaultChannel, heartbeat: { ...heartbeat, channel } };
}

/**
 * Makes a gateway: webhooks and the operator's messages go into a durable inbox, and from there to an agent.
 *
 * @example
 * const gateway = await createGateway({ backend: await openSqlite('inbox.sqlite'), webhooks, channels, token });
 * const { deliver, approve } = gateway;
 * const agent = createAgent({ hooks, model, store: jsonlStore('sessions'), deliver, approve });
 * await gateway.start({ agent, hooks });
 * serve({ fetch: gateway.fetch, hostname: '127.0.0.1' });
 */
export async function createGateway(options: GatewayOptions): Promise<Gateway> {
  const settings = checkOptions('createGateway', optionsSchema, options);
  const { token, agentIds, concurrency, maxAttempts, drainMs, keepMs, retryForMs, keepFailed } = settings;
  const { backend } = options;
  const logger = safeLogger(options.logger ?? console);
  const logFault = outageLog(logger);
  let faultAt = -Infinity;
  const onFault = (error: unknown): void => {
    // A refusal, such as that of a heartbeat by a full inbox, is no fault of the storage.
    if (!(error instanceof IntakeError)) faultAt = performance.now();
    logFault(error);
  };
  const notices = new Notices(backend.bus);
  const jobs = new Jobs(backend, notices, onFault);
  const whereabouts = new Whereabouts();
  const approvals = gatewayDesk({ jobs, whereabouts, notices, logger, started: () => given });
  const services = {
    jobs,
    approvals,
    whereabouts,
    agentIds,
    started: () => given,
    stop: (job: Job) =>
      running?.stopper.stop(job) ?? Promise.reject(new IntakeError(503, 'the gateway has not started')),
  };
  const chats = new Chats({ ...services, notices, logger });

  async function prepare(routes: GatewayRoutes): Promise<Prepared> {
    const { webhooks, loadTransform, channels, heartbeat, retention } = routes;
    if (token !== undefined && token === webhooks?.token) {
      throw new TypeError(
        "The webhooks' token must differ from the gateway's, or every sender could act as the operator",
      );
    }
    const routing = routingOf(channels, heartbeat);
    return {
      ...routing,
      ...retention,
      webhooks: await createWebhooks(webhooks, { intake: intakeFor(jobs, routing), logger, loadTransform, agentIds }),
      commitChats: await chats.prepare(channels),
    };
  }

  let current = await prepare(settings);
  current.commitChats();
  let given: GatewayStart | undefined;
  let running:
    { readonly runner: Runner; readonly worker: Worker; readonly stopper: Stopper; readonly waits: Waits } | undefined;
  let explainer: Explainer | undefined;
  let starting: Promise<void> | undefined;
  let stopping: Promise<void> | undefined;
  const chores = new Subscription();
  const beating = new Subscription();

  const health: Mount = {
    path: '/healthz',
    open: true,
    fetch: () => Response.json({ ok: jobs.open }, { status: jobs.open ? 200 : 503 }),
  };
  const ready = readinessMount({
    inbox: backend.inbox,
    isOpen: () => jobs.open,
    waits: () => running?.waits,
    faultAt: () => faultAt,
  });
  const operator = operatorMount({ ...services, hasChannel: (name) => current.channels.has(name) });
  const route = createRouter({
    token,
    logger,
    inbox: backend.inbox,
    webhooks: () => current.webhooks,
    mounts() {
      const own = given?.mounts ?? [];
      return [health, own.find(({ path }) => path === ready.path) ?? ready, operator, ...own];
    },
  });

  async function start({ agent, hooks, port }: GatewayStart): Promise<void> {
    if (!hooks.list().some(({ pluginId }) => pluginId === 'system-events')) {
      hooks.use(systemEventsPlugin(backend.systemEvents));
    }
    // First, so that a plugin that sets itself up here is ready for the turns that a restart resumes.
    await hooks.dispatch('gateway_start', { port });
    const { inbox } = backend;
    const waits = new Waits({ inbox, events$: agent.events$, logger, retryForMs });
    const suspects = new Suspects(maxAttempts);
    const runner = new Runner(agent, notices, chats, whereabouts);
    explainer = new Explainer({ inbox, logger, jobFor: runner.jobFor.bind(runner) });
    chores.add(liveOnly(registryOf(hooks).tracing.detailed).subscribe(explainer.hear.bind(explainer)));
    chores.add(onForget(hooks, explainer.forget.bind(explainer)));
    const told = { logger, onFault, onWait: chats.tellOfWait.bind(chats), onSettled: chats.tellOfEnd.bind(chats) };
    const worker = new Worker({ inbox, runner, approvals, waits, suspects, concurrency, keepFailed, ...told });
    const stopper = new Stopper(agent, worker, runner, notices, jobs);
    running = { runner, worker, stopper, waits };
    chores.add(jobs.added$.subscribe(() => worker.added()));
    chores.add(notices.stops$.subscribe(({ job }) => stopper.hear(job)));
    const kept = { backend, approvals, notices, mounts: () => given?.mounts, heartbeat: () => current.heartbeat };
    chores.add(forgetting(hooks, kept));
    chores.add(onForget(hooks, chats.forget.bind(chats)));
    beating.add(pruning(inbox, keepMs, onFault).subscribe());
    beating.add(heartbeats(jobs, () => current.heartbeat).subscribe());
    beating.add(housekeeping({ backend, agent }, () => current.idleMs, logger).subscribe());
    chats.listen();
  }

  async function stop(reason?: string): Promise<void> {
    jobs.open = false;
    beating.unsubscribe();
    await starting?.catch(() => undefined);
    // Where there are other gateways, the queued jobs are theirs, and so are the chats.
    await Promise.all([running?.worker.stop(drainMs, { backlog: !backend.bus }), backend.bus && chats.stopListening()]);
    await chats.close();
    jobs.leave();
    if (given) await explainer?.close(registryOf(given.hooks).shadows.ended());
    chores.unsubscribe();
    notices.close();
    await given?.hooks.dispatch('gateway_stop', { reason });
  }

  return {
    fetch: (request, client) => route(request, client?.address ?? client?.incoming?.socket.remoteAddress),
    approve: (request, ctx) => chats.ask(approvals.ask(request), request, ctx),
    deliver(message, ctx): Observable<never> | undefined {
      const { channel: name, runId, kind } = message;
      if (name === undefined) return undefined;
      const channel = current.channels.get(name);
      const note = (delivered: boolean): void =>
        void (kind === 'final' && running?.runner.noteDelivery(runId, delivered));
      note(false);
      const mayWait = running?.runner.mayWait(message);
      // A receiver of JSON is a program, which gets the message as it is.
      const forPeople = channel && (isChat(channel) || (channel.type ?? 'json') !== 'json');
      const shown = forPeople ? withSource(message, ctx) : message;
      const sent$ =
        channel && !isChat(channel) ? post(name, channel, shown, mayWait) : chats.deliver(shown, ctx, mayWait);
      if (sent$) return sent$.pipe(tap({ complete: () => note(true) }));
      // A turn that a plugin starts may call its channel anything.
      if (running?.runner.has(runId)) throw new Refusal(`The channel ${name} is no longer in the config`, false);
      return undefined;
    },
    async start(what) {
      if (starting ?? stopping) throw new Error('A gateway can be started only once');
      checkOptions('gateway.start', startSchema, what);
      given = what;
      return (starting = start(what));
    },
    async prepareReload(routes) {
      const next = await prepare(checkOptions('prepareReload', routesSchema, routes));
      return () => (current = next).commitChats();
    },
    stop: (reason) => (stopping ??= stop(reason)),
  };
}
