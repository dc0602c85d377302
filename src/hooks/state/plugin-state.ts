// One plugin's use of sessions' state.
import { defaultIfEmpty, finalize, isObservable, map, take, type Observable } from 'rxjs';
import type { Logger } from '../../../operators/types.js';
import { isThenable } from '../../async/wait.js';
import type { HookContext } from '../../messages/context.js';
import type { EarlierCall } from './calls.js';
import { IN_TOOL, SessionState, STATE, type Linked, type States } from './session-state.js';

/** A handler's `ctx`. While a turn of the session runs, its `sessionKey` is enough. */
export type InSession = Pick<HookContext, 'sessionId' | 'sessionKey' | 'toolCallId'>;

type AnyHandler = (event: unknown, ctx: HookContext) => unknown;

export const NOT_IN_THE_BACKGROUND = Object.freeze({
  block: true,
  blockReason:
    'The call did not run: a rule for it depends on what else the session has done, which a background subagent cannot know. Say so in your answer, so that the agent who gave you the task can make the call itself.',
});

export class PluginState {
  /** Its handlers keep the state in use while they run, and their changes are taken in as they end. */
  private remembers = false;
  /** The shadows' states, if one of its handlers is a shadow. */
  private shadowed?: States;
  private slots = 0;
  private toldOfGaps = false;
  /** By state: why what it last read there cannot be relied on. Each reading makes a new object. */
  private readonly doubts = new WeakMap<SessionState, { readonly why: 'copy' | 'gaps' }>();

  constructor(
    private readonly states: States,
    private readonly id: string,
    private readonly shadow: boolean,
    private readonly logger: Logger,
  ) {}

  remember(): void {
    this.remembers = this.states.remembered = true;
    if (this.shadowed) this.shadowed.remembered = true;
  }

  /** One of its handlers is a shadow, which remembers in `states` whatever the plugin does. */
  hasShadowIn(states: States): void {
    this.shadowed = states;
    if (this.remembers) this.remember();
  }

  sessionState<Value>(initial: () => Value): (ctx: InSession) => Value {
    if (typeof initial !== 'function')
      throw new TypeError('sessionState takes a function that gives the first value, such as () => ({ calls: 0 })');
    if (this.id === 'anonymous')
      throw new TypeError('A plugin with sessionState needs an id. Name its function, or give { id, register }');
    const slot = { pluginId: this.id, key: `${this.id}#${this.slots++}${this.shadow ? ' as a shadow' : ''}`, initial };
    this.remember();
    return (ctx) => {
      const state = this.stateFor(ctx);
      if (IN_TOOL in ctx) {
        const used = (state.usedByTools ??= new Map<string | undefined, Set<string>>());
        used.set(ctx.toolCallId, (used.get(ctx.toolCallId) ?? new Set<string>()).add(slot.key));
      }
      const value = state.value(slot);
      if (state.hasGaps(slot)) this.noteDoubt(state, 'gaps');
      return value;
    };
  }

  earlierCalls(tools: readonly string[]): (ctx: InSession) => readonly EarlierCall[] {
    this.remember();
    return (ctx) => {
      const state = this.stateFor(ctx);
      if (!state.isStored)
        throw new TypeError('earlierCalls needs a turn, since a bare dispatch runs no tool. Use an agent, or openTurn');
      return state.record.list(tools, ctx);
    };
  }

  /** `guardsCalls` says that the handler's answer decides whether a tool runs. */
  wrap(handler: AnyHandler, guardsCalls: boolean): AnyHandler {
    return (event, ctx) => {
      const state = this.remembers && this.link(ctx);
      if (!state) return handler(event, ctx);
      const leave = state.use();
      const before = this.doubts.get(state);
      const end = (): void => (state.save(), leave());
      const conclude = (answer: unknown): unknown => {
        state.commit(this.id);
        const doubt = this.doubts.get(state);
        if (!guardsCalls || doubt === before) return answer;
        if (doubt?.why === 'copy') return NOT_IN_THE_BACKGROUND;
        throw new Error(this.gaps);
      };
      let waits = false;
      try {
        const answer = handler(event, ctx);
        waits = isThenable(answer) || isObservable(answer);
        if (!waits) return conclude(answer);
        if (isThenable(answer)) return Promise.resolve(answer).then(conclude).finally(end);
        return (answer as Observable<unknown>).pipe(take(1), defaultIfEmpty(undefined), map(conclude), finalize(end));
      } finally {
        if (!waits) end();
      }
    };
  }

  private get gaps(): string {
    return `The session state of ${this.id} held a value that redact no longer has. Give redact a key, and reset this session`;
  }

  private noteDoubt(state: SessionState, why: 'copy' | 'gaps'): void {
    if (why === 'gaps' && !this.toldOfGaps) this.logger.warn(this.gaps);
    this.toldOfGaps ||= why === 'gaps';
    this.doubts.set(state, { why });
  }

  /** A bare dispatch's `ctx` comes from no turn, and is given a state that lasts until its `session_end`. */
  private link(ctx: HookContext & { -readonly [Key in keyof Linked]: Linked[Key] }): SessionState | undefined {
    const { sessionKey = '', sessionId = sessionKey } = ctx;
    const { unstored } = this.states;
    if (!ctx[STATE] && sessionId) {
      ctx[STATE] = unstored.get(sessionId) ?? new SessionState(this.states, sessionKey, sessionId);
      unstored.set(sessionId, ctx[STATE]);
    }
    return ctx[STATE]?.current;
  }

  private stateFor(ctx: InSession & Linked): SessionState {
    const { sessionKey = '', sessionId } = ctx;
    const named = (one: SessionState): boolean => sessionId === undefined || one.sessionId === sessionId;
    const state = ctx[STATE]?.current ?? this.states.inUse.get(sessionKey)?.find(named);
    if (!state) throw new TypeError(`${this.id} asked for a session's state outside its turn. Give it a handler's ctx`);
    if (state.isCopy) this.noteDoubt(state, 'copy');
    return state;
  }
}
