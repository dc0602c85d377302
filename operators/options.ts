import type { Answer, Handler, Logger, Signalled } from './types.js';
import { Dispatch } from './dispatch.js';
import { safeLogger } from '../src/async/detached.js';
import { suggest } from '../src/errors/spelling.js';
import { LONGEST_DEADLINE_MS } from '../src/async/wait.js';

export const DEFAULT_TIMEOUT_MS = 15_000;

export interface HandlerOptions {
  /** Names the handler in logs and traces. */
  readonly pluginId?: string;
  /** Higher runs first; ties keep their order. Default 0. */
  readonly priority?: number;
  /** When the handler is given up on and its `ctx.signal` aborts. 0 means never. */
  readonly timeoutMs?: number;
  /** A failed handler is passed over (`skip`), or counts as the veto (`block`). Default: `block` where there is a veto. */
  readonly onError?: 'skip' | 'block';
}

type HandlerFunction<Event, Result, Context> = (event: Event, ctx: Context & Signalled) => Answer<Result>;

type HandlerList<Event, Result, Context> = readonly (
  | HandlerFunction<Event, Result, Context>
  | (HandlerOptions & { readonly handler: HandlerFunction<Event, Result, Context> })
)[];

/** A list of functions or of `{ handler, ...options }`, or a function that gives the list for an event. */
export type Handlers<Event, Result, Context = object> =
  HandlerList<Event, Result, Context> | ((event: Event) => HandlerList<Event, Result, Context>);

export interface HookOptions<Event, Result, Context> {
  /** Gives the handlers' second argument. */
  readonly context?: (event: Event) => Context;
  /** Order then holds per key, so one slow key delays no other. */
  readonly key?: (event: Event) => unknown;
  /** The answer that stands in for a handler that failed, unless it has `onError: 'skip'`. `until` should hold for it. */
  readonly veto?: (reason: string) => Result;
  /** Default: the console. */
  readonly logger?: Logger;
  /** With `false`, a handler's failure is the stream's error. */
  readonly catchErrors?: boolean;
}

export const byPriority = (a: { priority: number }, b: { priority: number }): number => b.priority - a.priority;

/** Fills in a handler's defaults, and refuses options that could not work. */
export function toHandler<Event, Result>(
  point: { readonly name: string; readonly veto?: unknown; readonly failClosed?: unknown },
  handler: unknown,
  { pluginId, priority = 0, timeoutMs = DEFAULT_TIMEOUT_MS, onError = point.veto ? 'block' : 'skip' }: HandlerOptions,
): Handler<Event, Result> {
  const refuse = (problem: string): never => {
    throw new TypeError(`Cannot register a ${point.name} handler${pluginId ? ` from ${pluginId}` : ''}: ${problem}`);
  };
  if (typeof handler !== 'function') return refuse(`it must be a function, not ${typeof handler}`);
  if (!Number.isFinite(priority)) refuse(`priority must be a finite number, not ${String(priority)}`);
  if (!Number.isFinite(timeoutMs) || timeoutMs < 0 || timeoutMs > LONGEST_DEADLINE_MS) {
    refuse(`timeoutMs must be from 0 (none) to ${LONGEST_DEADLINE_MS}, not ${String(timeoutMs)}`);
  }
  if (!['skip', 'block'].includes(onError)) refuse(`onError must be 'skip' or 'block', not ${JSON.stringify(onError)}`);
  if (onError === 'block' && !(point.veto ?? point.failClosed))
    refuse(`onError: 'block' needs a veto, and ${point.name} has none`);
  const id = pluginId ?? (handler.name || 'anonymous');
  return {
    handler: handler as Handler<Event, Result>['handler'],
    pluginId: id,
    who: `The ${point.name} handler from ${id}`,
    priority,
    timeoutMs,
    onError,
  };
}

/** Why `given` cannot be used, if it has a key that is not known. This folder has no zod to say so. */
export function unknownOption(given: object, known: readonly string[]): string | undefined {
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  return unknown && `there is no option "${unknown}". ${suggest(unknown, known)}`;
}

export const HANDLER_OPTIONS = ['pluginId', 'priority', 'timeoutMs', 'onError'] satisfies (keyof HandlerOptions)[];

/** Turns the arguments that the four operators share into what a mode runs on. `own` names a mode's further options. */
export function prepare<Event, Result, Context extends object>(
  name: string,
  handlers: Handlers<Event, Result, Context>,
  options: HookOptions<Event, Result, Context>,
  own: readonly string[],
  failClosed?: () => Result,
): {
  listFor: (event: Event) => readonly Handler<Event, Result>[];
  dispatchFor: (event: Event) => Dispatch<Event, Result>;
} {
  const check = <Given extends object>(given: Given, known: readonly string[]): Given => {
    const problem = unknownOption(given, known);
    if (problem) throw new TypeError(`Cannot use ${name}: ${problem}`);
    return given;
  };
  const {
    context,
    veto,
    logger = console,
    catchErrors = true,
  } = check(options, ['context', 'logger', 'catchErrors', ...own]);
  const policy = { name, logger: safeLogger(logger), catchErrors, veto: veto ?? failClosed };
  const sorted = (list: HandlerList<Event, Result, Context>): Handler<Event, Result>[] =>
    list
      .map((item) => (typeof item === 'object' ? item : { handler: item }))
      .map(({ handler, ...given }) =>
        toHandler<Event, Result>({ name, veto, failClosed }, handler, check(given, HANDLER_OPTIONS)),
      )
      .sort(byPriority);
  const fixed = typeof handlers === 'function' ? [] : sorted(handlers);
  return {
    listFor: (event) => (typeof handlers === 'function' ? sorted(handlers(event)) : fixed),
    dispatchFor: (event) => new Dispatch(policy, context?.(event)),
  };
}
