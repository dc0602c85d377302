import { defer, type Observable } from 'rxjs';
import type { HookContext } from '../../messages/context.js';
import {
  mapStrings,
  textOf,
  type AgentMessage,
  type Params,
  type ToolResultMessage,
  type UserMessage,
} from '../../messages/messages.js';
import { attempt } from '../../errors/errors.js';
import { fitsAny } from '../names.js';
import { alike } from '../trace.js';
import { CallLog, type CallRecord } from './calls.js';
import { LiveValue, VALUES, type Slot, type StoredValue } from './live-value.js';
import { Table, Tables, type Change } from './tables.js';

/** A handler's `ctx` carries its session's state under this key, through every copy that is made of it. */
export const STATE = Symbol('turnstream.state');

/** A tool's `ctx` has this key, and no handler's has. */
export const IN_TOOL = Symbol('turnstream.inTool');

export interface Linked {
  readonly [IN_TOOL]?: true;
  readonly [STATE]?: SessionState;
}

export interface WrittenMessage {
  readonly runId: string;
  readonly message: AgentMessage;
}

/** Real values as plain JSON, which only their masker reads. `id` names the memory that has them, until that is lost. */
export interface HiddenValues {
  readonly id: string;
  readonly values: readonly unknown[];
}

/** A text that is to be shown has been `stored`, and so masked, or is `raw`. One for the `log` reveals nothing. */
export type Origin = 'stored' | 'raw' | 'log';

/** What a plugin such as `redact` does to the text in every session's state. */
export interface Masker {
  /** Text or JSON as the model and the transcript get it, with placeholders. */
  mask<Value>(value: Value, state: SessionState): Value;
  /** A call's arguments with the values that its tool may have, or why it may not run: for the model, and for the operator. */
  restore(
    call: { readonly toolName: string; readonly params: Params },
    ctx: HookContext,
  ): { readonly params: Params } | { readonly reason: string; readonly advice: string };
  /** A user's message as another host may store it. */
  maskInput(message: UserMessage, ctx: HookContext): UserMessage;
  /** A text of such a message as the gate must see it: with the values that this very sender put in. */
  unmaskInput(text: string, ctx: HookContext): string;
  /** Puts back the values that it still has. */
  unmask(text: string, state: SessionState): string;
  /** The same two for a text that has to come back as it is, even if it holds a placeholder of its own. */
  seal(text: string, state: SessionState, name?: string): string;
  unseal(text: string, state: SessionState, onGone?: () => void): string;
  /** Whether some value is hidden in this text. */
  hides(text: string): boolean;
  /** The text with one and the same mark for every placeholder. */
  bare(text: string): string;
  /** For a recording: the values behind the session's placeholders, oldest first. */
  hidden(state: SessionState): HiddenValues | undefined;
  /** Text as a person may see it. It changes no state, so that watching a turn cannot. */
  show(text: string, state: SessionState, from: Origin): string;
  erase(sessionKeys: readonly string[], states: States): void;
  /** Why it cannot work on a store that several processes take turns on. */
  readonly refusesSharing?: string;
}

/** What the sessions on one set of hooks have in common. */
export class States {
  /** By session key: those that a turn or a handler is using. */
  readonly inUse = new Map<string, readonly SessionState[]>();
  /** By session id: those of bare dispatches, which have no store. */
  readonly unstored = new Map<string, SessionState>();
  /** For each `api.earlierCalls`, its tools. */
  readonly watchers = new Set<readonly string[]>();
  /** By the function that unloads it: each plugin that has called `api.sessionState`. */
  readonly owners = new Map<() => void, string>();

  /** Some plugin has asked for state, at some time. */
  remembered = false;

  constructor(readonly maskers = new Set<Masker>()) {}

  /** Throws if a plugin needs each session to stay in one process. */
  checkSharing(): void {
    for (const { refusesSharing } of this.maskers) if (refusesSharing) throw new TypeError(refusesSharing);
  }

  watches(toolName: string): boolean {
    return this.watchers.size > 0 && [...this.watchers].some((tools) => fitsAny(toolName, tools));
  }
}

/** All that guards remember of one session. This one lives in the process, and `StoredState` is kept in a store. */
export class SessionState {
  /** It is a background subagent's copy, so what changes here never reaches the session that it works for. */
  isCopy = false;
  readonly isStored: boolean = false;
  /** Whether a call that no turn is at work on may still run. Our own agent knows, and for others a deadline says. */
  awaits?: (key: string) => boolean;
  /** By call id: the keys of the values that its tool has asked for, and so may have changed. */
  usedByTools?: Map<string | undefined, Set<string>>;
  private live?: Map<string, LiveValue>;
  /** Another process has changed these since they were read. A handler may still hold one. */
  private outdated: readonly LiveValue[] = [];
  private users = 0;
  private log?: CallLog;

  constructor(
    readonly states: States,
    readonly sessionKey: string,
    readonly sessionId: string,
    protected loadedTables?: Tables,
  ) {}

  /** An old `ctx` reaches the state that the session's present turn works on. */
  // eslint-disable-next-line @typescript-eslint/prefer-return-this-type -- A subclass gives another one.
  get current(): SessionState {
    return this;
  }

  get isRead(): boolean {
    return true;
  }

  /** One of our agent's turns holds the session, so nobody else changes it. */
  get isInTurn(): boolean {
    return false;
  }

  get tables(): Tables {
    return (this.loadedTables ??= new Tables());
  }

  get calls(): CallLog {
    return (this.log ??= new CallLog(this));
  }

  /** For a shadow to read. Once `tables` has been asked for, each effect waits for the store, and with this none does. */
  view(tables = this.loadedTables): SessionState {
    return new SessionState(this.states, this.sessionKey, this.sessionId, tables);
  }

  /** The session's messages, if it is our own agent's. */
  get written(): readonly WrittenMessage[] {
    return [];
  }

  /** For handlers. A shadow's is not `calls`. */
  get record(): CallRecord {
    return this.calls;
  }

  /** Ask for it each time, since the session may have been read anew. */
  table<Value>(name: string): Table<Value> {
    return new Table(this.tables, name);
  }

  /** Whether a value that has been read lacks something that a masker took out, and no longer has. */
  hasGaps({ key }: Slot): boolean {
    return this.live?.get(key)?.hasGaps ?? false;
  }

  value<Value>(slot: Slot<Value>): Value {
    let live = this.live?.get(slot.key);
    if (!live) {
      live = new LiveValue(slot, this.table<StoredValue>(VALUES).get(slot.key), this);
      (this.live ??= new Map()).set(slot.key, live);
    }
    return live.value as Value;
  }

  mask<Value>(value: Value): Value {
    return this.maskers.reduce((soFar, masker) => masker.mask(soFar, this), value);
  }

  unmask(text: string): string {
    return this.maskers.reduceRight((soFar, masker) => masker.unmask(soFar, this), text);
  }

  /** `name` is that of its field. */
  seal(text: string, name?: string): string {
    return this.maskers.reduce((soFar, masker) => masker.seal(soFar, this, name), text);
  }

  unseal(text: string, onGone?: () => void): string {
    return this.maskers.reduceRight((soFar, masker) => masker.unseal(soFar, this, onGone), text);
  }

  hides(text: string): boolean {
    return this.maskers.some((masker) => masker.hides(text));
  }

  /** Text or JSON as a person may see it. */
  show<Value>(value: Value, from: Origin = 'stored'): Value {
    const { maskers } = this;
    const shown = (text: string): string => maskers.reduce((soFar, masker) => masker.show(soFar, this, from), text);
    return maskers.length === 0 ? value : (mapStrings(value, shown) as Value);
  }

  /** What the write points leave of a text of this message's kind, for a plugin that keeps a session's words. */
  asWritten(_ctx: HookContext, message: UserMessage | ToolResultMessage): string {
    return textOf(message);
  }

  private get maskers(): Masker[] {
    return [...this.states.maskers];
  }

  /** Takes in what one plugin, or any, has changed in place. A value that cannot be stored goes back to what it was, and this throws. */
  commit(pluginId?: string): void {
    if (!this.live) return;
    const failures: unknown[] = [];
    for (const live of [...this.outdated, ...this.live.values()]) {
      if (pluginId !== undefined && live.slot.pluginId !== pluginId) continue;
      try {
        for (const change of live.changes()) this.tables.change(change);
      } catch (error) {
        failures.push(error);
        this.outdated = this.outdated.filter((other) => other !== live);
        this.live.delete(live.slot.key);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  /** Makes changes behind the values that handlers change in place, which are then read anew. */
  overwrite(changes: readonly Change[]): void {
    this.commit();
    for (const change of changes) this.tables.change(change);
    this.adopt(this.tables);
  }

  /** Sees to it that the changes so far get stored, without waiting for that. */
  save(): void {
    this.tables.unsaved = [];
  }

  /** For just before an effect. Cold: emits once the changes so far have landed. Undefined if they have. */
  saving(): Observable<unknown> | undefined {
    return undefined;
  }

  /** Cold: does `work` on the latest state, while no other process can change it. */
  during<Value>(work: () => Observable<Value>): Observable<Value> {
    return defer(work);
  }

  /** Until the function that this gives is called, every turn and handler of the session works on this very object. */
  use(): () => void {
    const { sessionKey } = this;
    const { inUse, unstored } = this.states;
    if (this.users++ === 0) inUse.set(sessionKey, [...(inUse.get(sessionKey) ?? []), this]);
    return () => {
      if (--this.users > 0) return;
      const others = inUse.get(sessionKey)?.filter((other) => other !== this) ?? [];
      if (others.length > 0) inUse.set(sessionKey, others);
      else inUse.delete(sessionKey);
      if (unstored.get(this.sessionId) === this && !this.live && this.tables.empty) unstored.delete(this.sessionId);
    };
  }

  protected get used(): boolean {
    return this.users > 0;
  }

  /** Goes on from what has been read from the store, with the changes that were not yet written laid over it. */
  protected adopt(tables: Tables): void {
    const { loadedTables: old } = this;
    this.loadedTables = tables;
    if (old !== tables) for (const change of old?.unsaved.splice(0) ?? []) tables.change(change);
    for (const [key, live] of this.live ?? []) {
      if (alike(live.base, tables.records(VALUES).get(key))) continue;
      this.outdated = [...this.outdated, live];
      this.live?.delete(key);
    }
  }

  protected clear(): void {
    this.loadedTables = this.live = undefined;
    this.outdated = [];
  }
}

/** A reason or an error may quote what a guard judged. If the masker is what failed, the text is all there is to go by. */
export function forLog(text: string, ctx: object): string {
  const state = (ctx as Linked)[STATE];
  return (state && attempt(() => state.current.show(text, 'log'))) ?? text;
}

/** The state of the session that a handler's `ctx` is for. */
export function stateOf(ctx: object): SessionState {
  const state = (ctx as Linked)[STATE];
  if (!state) throw new TypeError("A session's state was asked for outside any session");
  return state.current;
}
