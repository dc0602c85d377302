// What shadows remember stays in this process. To store it would add waits and failures to a turn.
import { shared } from '../../async/shared.js';
import type { HookContext } from '../../messages/context.js';
import type { AfterToolCallEvent, ToolCallEvent } from '../events.js';
import { rehearsal } from '../rehearsal.js';
import { STATE, States, type Linked, type Masker } from '../state/session-state.js';
import { VIEWPOINT, type InShadow } from './calls.js';
import { ShadowState } from './state.js';

/** Past this, the session that has been idle for longest is dropped. */
const MOST_SESSIONS = 10_000;

export class ShadowSessions {
  /** It has the enforced plugins' maskers, since a shadow's events have passed those. */
  readonly states: States;
  /** The shadows' own, which cover no state. They are kept only to be told what to erase. */
  readonly maskers = new Set<Masker>();
  private readonly keptFor = shared<object, Map<string, ShadowState>>(() => new Map());

  constructor(private readonly enforced: States) {
    this.states = new States(enforced.maskers);
  }

  /** What a shadow's `ctx` carries in place of the session's own state. `judging` says that it is asked about a call. */
  linkFor(ctx: HookContext, pluginId: string, judging: boolean): ({ [STATE]: ShadowState } & InShadow) | undefined {
    const state = this.stateFor(ctx);
    return (
      state && {
        [STATE]: state,
        [VIEWPOINT]: { pluginId, place: state.record.placeOf(judging ? ctx.toolCallId : undefined) },
      }
    );
  }

  noteCall({ toolName, toolCallId = '', params }: ToolCallEvent, ctx: HookContext): void {
    const state = this.watches(toolName) && this.stateFor(ctx);
    if (state) state.record.begin(toolCallId, { toolName, params: state.inClear(params) }, ctx);
  }

  noteEnd(call: AfterToolCallEvent, ctx: HookContext): void {
    if (this.watches(call.toolName)) this.stateFor(ctx)?.record.end(call);
  }

  forget(sessionKeys: readonly string[]): void {
    const keys = new Set(sessionKeys);
    for (const masker of [...this.states.maskers, ...this.maskers]) masker.erase(sessionKeys, this.states);
    for (const [key, { sessionKey, firstUsedIn }] of this.kept)
      if (keys.has(sessionKey) || keys.has(firstUsedIn)) this.kept.delete(key);
  }

  /** The latest to be used comes last. A replay has its own. */
  private get kept(): Map<string, ShadowState> {
    return this.keptFor(rehearsal() ?? this);
  }

  /** A shadow handler of an enforced plugin reads that plugin's `earlierCalls`. */
  private readonly watches = (toolName: string): boolean =>
    this.states.remembered && (this.states.watches(toolName) || this.enforced.watches(toolName));

  private stateFor(ctx: HookContext & Linked): ShadowState | undefined {
    const real = ctx[STATE]?.current ?? this.enforced.unstored.get(ctx.sessionId ?? ctx.sessionKey ?? '');
    const { sessionKey = '', sessionId = sessionKey } = real ?? ctx;
    if (!sessionId) return undefined;
    const key = JSON.stringify([sessionKey, sessionId]);
    let state = this.kept.get(key);
    if (!state) {
      state = new ShadowState(this.states, sessionKey, sessionId, ctx.sessionKey ?? '');
      if (real?.isCopy) this.inherit(state, ctx.lineage?.at(-1));
    }
    const isReopened = state.follow(real);
    // Most shadows remember nothing, and need it only to mask what they say.
    if (!this.states.remembered) return state;
    this.kept.delete(key);
    this.kept.set(key, state);
    if (this.kept.size > MOST_SESSIONS) this.kept.delete(this.kept.keys().next().value as string);
    if (isReopened && this.states.watchers.size + this.enforced.watchers.size > 0) state.catchUp(this.watches);
    return state;
  }

  /** A background subagent starts from a copy of what its parent's shadows know. */
  private inherit(child: ShadowState, parentKey: string | undefined): void {
    const parent = [...this.kept.values()].findLast(({ sessionKey }) => sessionKey === parentKey);
    for (const change of parent?.tables.whole() ?? []) child.tables.change(change);
    child.isCopy = true;
  }
}
