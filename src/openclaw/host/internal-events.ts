import { firstValueFrom, fromEvent, takeUntil } from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import { DEFAULT_TIMEOUT_MS } from '../../../operators/options.js';
import { Lock } from '../../async/lock.js';
import { within } from '../../async/wait.js';
import { catalog } from '../../hooks/catalog.js';
import type { PluginApi } from '../../hooks/plugin.js';
import type { Rules } from '../../hooks/point.js';
import type { PromptBuildResult } from '../../hooks/results.js';
import type { HookName } from '../../hooks/types.js';
import type { HookContext } from '../../messages/context.js';
import { counterpartsOf, typeOf, type Counterpart } from './internal-keys.js';

/**
 * What a `type:action` handler is given. The handlers of one event run one after another and share it, and those that
 * list only the type go first. Each has its own deadline and its own line in the trace. If one fails, the others still
 * run. `src/openclaw/directory-hooks/manifest.ts` lists each event's point and `context`.
 */
export interface InternalEvent {
  readonly type: string;
  readonly action: string;
  readonly sessionKey: string;
  readonly context: Record<string, unknown>;
  readonly timestamp: Date;
  /** Text pushed here is sent as one notice, after a reset or a compaction event. */
  readonly messages: string[];
}

export type InternalHandler = (event: InternalEvent, scope: { readonly signal: AbortSignal }) => unknown;

export interface InternalOptions {
  /** Counted from the handler's own start. Default: its point's deadline. */
  readonly timeoutMs?: number;
  /** Laid over the event's context, for what only the registrant knows: `cfg`, `workspaceDir`. */
  readonly context?: (agentId?: string) => object;
}

/**
 * One of the files that `agent:bootstrap` lists for the system prompt. Its handlers may change the list, and the size
 * limits apply to what they leave.
 */
export interface BootstrapFile {
  readonly name?: string;
  readonly path?: string;
  readonly missing?: boolean;
  readonly content?: string;
}

/** One event on its way through its handlers. */
interface Firing {
  readonly event: InternalEvent;
  readonly joined: Set<object>;
  readonly line: Lock;
  /** The list as `provideBootstrap` gave it. That writes out the whole list, so no handler answers with what it added. */
  provided?: readonly BootstrapFile[];
}

/** A point gives all its handlers the same object, which is how those of different registrants find each other. */
const firings = new WeakMap<object, Map<string, Firing>>();

function join(source: object, key: string, registrant: object, ctx: HookContext, context: object): Firing {
  const byKey = firings.get(source) ?? new Map<string, Firing>();
  firings.set(source, byKey);
  let firing = byKey.get(key);
  // Meeting a registrant again means that the caller has dispatched the same object again.
  if (!firing || firing.joined.has(registrant)) {
    const { agentId, sessionId, sessionKey = '' } = ctx;
    const type = typeOf(key);
    const event = {
      type,
      action: key.slice(type.length + 1),
      sessionKey,
      context: { agentId, sessionId, sessionKey, ...context },
      timestamp: new Date(),
      messages: [],
    };
    byKey.set(key, (firing = { event, joined: new Set(), line: new Lock() }));
  }
  firing.joined.add(registrant);
  return firing;
}

const bootstrapFilesOf = ({ context }: InternalEvent): BootstrapFile[] =>
  ([context.bootstrapFiles].flat() as (BootstrapFile | undefined)[]).flatMap((file) =>
    typeof file?.content === 'string' ? file : [],
  );

/** Fills the list of `agent:bootstrap` before its first handler, and puts what its last leaves into the system prompt. */
export function provideBootstrap(
  { on }: Pick<PluginApi, 'on'>,
  gather: (ctx: HookContext) => Promise<BootstrapFile[]>,
  write: (files: readonly BootstrapFile[], gathered: readonly BootstrapFile[]) => PromptBuildResult,
): void {
  const firingOf = (source: object, registrant: object, ctx: HookContext): Firing =>
    join(source, 'agent:bootstrap', registrant, ctx, { bootstrapFiles: [] });
  async function first(source: object, ctx: HookContext): Promise<undefined> {
    const firing = firingOf(source, first, ctx);
    firing.provided = [];
    await firing.line.run(async () => {
      firing.provided = await gather(ctx);
      firing.event.context.bootstrapFiles = firing.provided.map((file) => ({ ...file }));
    });
  }
  async function last(source: object, ctx: HookContext): Promise<PromptBuildResult> {
    const firing = firingOf(source, last, ctx);
    await firing.line.idle;
    return write(bootstrapFilesOf(firing.event), firing.provided ?? []);
  }
  on('before_prompt_build', first, { priority: Number.MAX_SAFE_INTEGER });
  on('before_prompt_build', last, { priority: Number.MIN_SAFE_INTEGER, timeoutMs: 0 });
}

/**
 * Listens to one of OpenClaw's `type:action` events, or to all of a type, and gives the remover. Each handler is an
 * ordinary one on the event's point, which waits for those before it. Throws on a key that could never fire.
 */
export function onInternalEvent(
  api: Pick<PluginApi, 'on' | 'logger'>,
  key: string,
  handler: InternalHandler,
  options: InternalOptions = {},
): () => void {
  const counterparts = counterpartsOf(key);
  if (typeof handler !== 'function') throw new TypeError(`A ${key} handler must be a function, not ${typeof handler}`);

  async function takeTurn(firing: Firing, point: HookName, { signal, notify, agentId }: HookContext): Promise<unknown> {
    const { event } = firing;
    const timeoutMs = options.timeoutMs ?? (catalog[point] as Rules).timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const filesBefore = bootstrapFilesOf(event);
    const turn = firing.line.run(() => {
      signal.throwIfAborted();
      Object.assign(event.context, options.context?.(agentId));
      const call$ = within({ who: `Its ${key} handler`, timeoutMs }, (scope) => handler(event, scope));
      return firstValueFrom(call$.pipe(takeUntil(fromEvent(signal, 'abort'))));
    });
    const over = firing.line.idle;
    try {
      await turn;
    } finally {
      const text = firing.line.idle === over && event.messages.filter(Boolean).join('\n\n');
      if (text) notify?.(text);
    }
    const added = bootstrapFilesOf(event).filter((file) => file.content && !filesBefore.includes(file));
    if (firing.provided || added.length === 0) return undefined;
    return {
      appendSystemContext: added.map(({ name, content }) => joinText(name && `## ${name}`, content)).join('\n\n'),
    };
  }

  const listen = (point: HookName, events: [string, Counterpart][]): (() => void) => {
    const listener = (source: object, ctx: HookContext): unknown => {
      for (const [fired, { contextOf }] of events) {
        const context = contextOf(source as never, ctx);
        if (context) return takeTurn(join(source, fired, listener, ctx, context), point, ctx);
      }
      return undefined;
    };
    // The point's own deadline would also count the wait in line. A bare type's handlers go first.
    return api.on(point, listener as never, { timeoutMs: 0, priority: key.includes(':') ? 0 : 1 });
  };

  const removers = [...new Set(counterparts.map(([, { point }]) => point))].map((point) =>
    listen(
      point,
      counterparts.filter(([, counterpart]) => counterpart.point === point),
    ),
  );
  return () => removers.forEach((remove) => remove());
}
