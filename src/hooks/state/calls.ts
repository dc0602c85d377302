// The calls of a session that some guard asks about.
import { asyncScheduler } from 'rxjs';
import { Queue } from '../../async/queue.js';
import { shared } from '../../async/shared.js';
import type { HookContext } from '../../messages/context.js';
import { mapStrings, type Params } from '../../messages/messages.js';
import { frozenCopy } from '../copy.js';
import { fitsAny } from '../names.js';
import { alike } from '../trace.js';
import { changesBetween, Table, type Tables } from './tables.js';

export const CALLS = 'calls';

/** A call that ran, is running, or has passed its guards and may still run. */
export interface EarlierCall {
  readonly toolName: string;
  /** As its guards left them. */
  readonly params: Readonly<Params>;
  /** One that was interrupted is an `error`, since it may have taken effect. */
  readonly status: 'ok' | 'error' | 'pending';
  /** When it passed its guards, in milliseconds since 1970. */
  readonly at: number;
  /** Some of `params` is not what the tool was given: a guard kept it out of the store. */
  readonly masked?: true;
  /** With `masked`: the arguments that differ. The others are exact. */
  readonly maskedParams?: readonly string[];
}

/** What has become of a call. A number is the time until which it waits for an answer. */
export type Fate = 'open' | 'ran' | 'gone' | number;

/** A session's calls as a handler reads them, given its `ctx`. */
export interface CallRecord {
  /** Oldest first, without the one that the handler is judging. */
  list(tools: readonly string[], ctx: Pick<HookContext, 'toolCallId'>): EarlierCall[];
  /** The key of that one. */
  judgedIn(ctx: Pick<HookContext, 'toolCallId'>): string | undefined;
  fateOf(key: string): Fate;
}

export interface StoredCall {
  readonly toolName: string;
  /** As the write points left them. */
  readonly params: Params;
  readonly at: number;
  readonly stage: 'admitted' | 'running' | 'ok' | 'error';
  /** When its deferral expires, or when to give up on it, if whoever judged it is not heard from again. */
  readonly until?: number;
  /** By argument that the write points changed: `reversibly` if they left placeholders that `unmask` reverses. */
  readonly masked?: Readonly<Record<string, 'lost' | 'reversibly'>>;
}

/**
 * Ended calls do not change, so each is read once while its store keeps it in memory. They are kept by the hooks whose
 * maskers read them, and by their stored arguments, which stay the same object when a table is added up anew.
 */
const endedOn = shared<object, WeakMap<Params, EarlierCall>>(() => new WeakMap());

/** The part of a session's state that its log needs. */
interface Owner {
  readonly states: object;
  readonly tables: Tables;
  readonly awaits?: (key: string) => boolean;
  unmask(text: string): string;
  hides(text: string): boolean;
}

export class CallLog implements CallRecord {
  /** Watched calls are judged one at a time. */
  readonly judging = new Queue(1);
  /** The call that is being judged now. */
  judged?: { readonly key: string; readonly toolCallId?: string };
  /** By key, with the arguments in the clear: the calls that this process has admitted, and not seen the end of. */
  readonly open = new Map<string, Readonly<Params>>();

  constructor(private readonly state: Owner) {}

  get table(): Table<StoredCall> {
    return new Table(this.state.tables, CALLS);
  }

  list(tools: readonly string[], { toolCallId }: Pick<HookContext, 'toolCallId'>): EarlierCall[] {
    const own = this.judged?.toolCallId === toolCallId ? this.judged?.key : undefined;
    const wanted = new Map<string, boolean>();
    const ended = endedOn(this.state.states);
    const calls: EarlierCall[] = [];
    for (const [key, stored] of this.table) {
      const { toolName } = stored;
      if (!wanted.has(toolName)) wanted.set(toolName, fitsAny(toolName, tools));
      const call = wanted.get(toolName) && key !== own && (ended.get(stored.params) ?? this.read(key, stored));
      if (call) calls.push(call);
    }
    return calls;
  }

  judgedIn(): string | undefined {
    return this.judged?.key;
  }

  fateOf(key: string): Fate {
    if (this.open.has(key) || this.judged?.key === key) return 'open';
    const { stage, until = 0 } = this.table.get(key) ?? {};
    if (!this.statusOf(key)) return 'gone';
    return stage === 'admitted' ? until : 'ran';
  }

  /** Undefined for a call that never ran, and never will. */
  statusOf(key: string, stored = this.table.get(key)): EarlierCall['status'] | undefined {
    if (!stored || stored.stage === 'ok' || stored.stage === 'error')
      return stored?.stage as 'ok' | 'error' | undefined;
    const awaited = this.state.awaits?.(key) ?? (stored.until ?? 0) > asyncScheduler.now();
    if (awaited || this.open.has(key)) return 'pending';
    return stored.stage === 'running' ? 'error' : undefined;
  }

  /** Stores only what differs, since the arguments may be long. */
  update(key: string, fields: Partial<StoredCall>): void {
    const before = this.table.get(key);
    for (const change of before ? changesBetween(before, { ...before, ...fields }, [CALLS, key]) : [])
      this.state.tables.change(change);
  }

  private read(key: string, stored: StoredCall): EarlierCall | undefined {
    const status = this.statusOf(key, stored);
    if (!status) return undefined;
    const { toolName, at, masked } = stored;
    const exact = this.open.get(key);
    if (exact) return Object.freeze({ toolName, params: exact, status, at });
    const params = masked ? (mapStrings(stored.params, (text) => this.state.unmask(text)) as Params) : stored.params;
    const maskedParams = Object.entries(masked ?? {}).flatMap(([name, how]) => {
      const isBack = how === 'reversibly' && !alike(params[name], stored.params[name]);
      return isBack && !this.state.hides(JSON.stringify(params[name] ?? null)) ? [] : name;
    });
    const doubt = maskedParams.length > 0 && { masked: true as const, maskedParams };
    const call = frozenCopy({ toolName, params, status, at, ...doubt });
    const mayComeBack = maskedParams.some((name) => masked?.[name] === 'reversibly');
    if (stored.stage === status && !mayComeBack) endedOn(this.state.states).set(stored.params, call);
    return call;
  }
}
