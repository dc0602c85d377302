import { map, mergeMap, of, type Observable } from 'rxjs';
import { claim, type Claim } from '../../operators/claiming.js';
import { Dispatch } from '../../operators/dispatch.js';
import { mergeLastDefined, type Merge } from '../../operators/merge.js';
import { modify, type ModifyingRules } from '../../operators/modifying.js';
import { byPriority } from '../../operators/options.js';
import { pipeline, type SyncRules } from '../../operators/sync.js';
import type { Handler, Policy, Ruling } from '../../operators/types.js';
import { fanOut } from '../../operators/void.js';
import { frozenCopy } from './copy.js';
import type { Listener } from './listener.js';
import type { Mode, Rules } from './point.js';

/** What the owner of an effect adds to a dispatch. */
export interface Checks<Event, Result> {
  /** Corrects each answer. What it throws is that handler's failure. */
  readonly refine?: (answer: Result) => Result;
  /** Gives exactly what will take effect, after the last rewrite and before the final handlers. It may throw. */
  readonly seal?: (event: Event) => Event;
}

const NO_CHECKS = {};

/** The veto is laid on after the merge, so no merge function can lose it or give it another handler's reason. */
function withVeto({ merge = mergeLastDefined, apply, until, veto }: Rules): ModifyingRules<unknown, unknown> {
  if (!veto) return { merge, apply, until };
  const vetoLast: Merge<unknown> = (soFar, answer, from) => {
    const merged = merge(soFar, answer, from);
    if (!veto.is(answer)) return merged;
    const earlierReason = Object.keys(veto.make('') as object);
    const rest = Object.entries(merged ?? {}).filter(([field]) => !earlierReason.includes(field));
    return { ...Object.fromEntries(rest), ...(veto.make(veto.reason(answer), from.pluginId) as object) };
  };
  return { merge: vetoLast, apply, until: until ? (result) => veto.is(result) || until(result) : veto.is };
}

/** One point at work: its listeners in running order, and the way through its mode. */
export class Station<Event = unknown, Result = unknown> {
  /** Replaced and never mutated, so a dispatch keeps the list it began with. */
  listeners: readonly Listener[] = [];
  readonly mode: Mode;
  private ordinary: readonly Listener[] = [];
  private finals: readonly Listener[] = [];
  private readonly ordinaryRules: ModifyingRules<unknown, unknown>;
  private readonly finalRules: ModifyingRules<unknown, unknown>;

  constructor(
    readonly rules: Rules,
    readonly policy: Policy<unknown, unknown>,
    readonly builtIn: boolean,
  ) {
    this.mode = rules.mode;
    this.ordinaryRules = withVeto(rules);
    // A final handler is owed its look whatever the stop predicate says, and leaves the sealed event as it is.
    this.finalRules = withVeto({ ...rules, apply: undefined, until: undefined });
  }

  get idle(): boolean {
    return this.listeners.length === 0;
  }

  add(listener: Listener): void {
    this.arrange([...this.listeners, listener]);
  }

  remove(listener: Listener): void {
    this.arrange(this.listeners.filter((other) => other !== listener));
  }

  private arrange(listeners: readonly Listener[]): void {
    this.ordinary = listeners.filter(({ final }) => !final).sort(byPriority);
    this.finals = listeners.filter(({ final }) => final).sort(byPriority);
    this.listeners = [...this.ordinary, ...this.finals];
  }

  vetoes({ result }: Ruling<unknown, unknown>): boolean {
    return result !== undefined && this.rules.veto?.is(result) === true;
  }

  /** Cold, for a Void point: completes when all handlers have ended. */
  observe(event: Event, context?: object): Observable<never> {
    return fanOut(this.listeners, event, new Dispatch(this.policy, context));
  }

  /** Cold, for a Modifying or Claiming point: emits the ruling once. */
  decide(event: Event, context?: object, checks?: Checks<Event, Result>): Observable<Ruling<Event, Result>> {
    const { ordinary, finals } = this;
    const { refine, seal } = (checks ?? NO_CHECKS) as Checks<unknown, unknown>;
    const dispatch = new Dispatch(this.policy, context, refine);
    let ruling$: Observable<Ruling<unknown, unknown>>;
    if (this.mode === 'claiming') {
      ruling$ = claim(ordinary as readonly Handler<unknown, Claim>[], event, dispatch as Dispatch<unknown, Claim>);
    } else {
      ruling$ = modify(ordinary, { event, result: undefined }, dispatch, this.ordinaryRules);
    }
    if (finals.length > 0) {
      ruling$ = ruling$.pipe(
        mergeMap((ruling) => {
          const sealed = this.sealed(ruling, finals, dispatch, seal);
          return sealed ? modify(finals, sealed, dispatch, this.finalRules) : of(ruling);
        }),
      );
    } else if (seal) {
      ruling$ = ruling$.pipe(map((ruling) => this.sealed(ruling, finals, dispatch, seal) ?? ruling));
    }
    return ruling$ as Observable<Ruling<Event, Result>>;
  }

  /** For a Sync point. */
  decideNow(event: Event, context?: object, checks?: Checks<Event, Result>): Ruling<Event, Result> {
    const { ordinary, finals } = this;
    const dispatch = new Dispatch(this.policy, context, checks?.refine as Checks<unknown, unknown>['refine']);
    const seal = checks?.seal as Checks<unknown, unknown>['seal'];
    const ruling = pipeline(ordinary, event, dispatch, this.ordinaryRules as SyncRules<unknown, unknown>);
    const sealed = (seal ?? finals.length > 0) && this.sealed(ruling, finals, dispatch, seal);
    if (!sealed) return ruling as Ruling<Event, Result>;
    const last = pipeline(finals, sealed.event, dispatch, this.finalRules as SyncRules<unknown, unknown>);
    return (this.vetoes(last) ? last : sealed) as Ruling<Event, Result>;
  }

  /** The ruling that the final handlers start from, or undefined after a veto, when they have nothing to guard. */
  private sealed(
    ruling: Ruling<unknown, unknown>,
    finals: readonly Listener[],
    dispatch: Dispatch<unknown, unknown>,
    seal: (event: unknown) => unknown = (event) => event,
  ): Ruling<unknown, unknown> | undefined {
    if (this.vetoes(ruling)) return void dispatch.skip(finals, ruling.event, `${ruling.stoppedBy} stopped it`);
    const { mode, apply } = this.rules;
    // A handler may still hold what it answered with, so the result is copied too, and the event made from that.
    const result = frozenCopy(ruling.result);
    const event = mode === 'modifying' && apply && result !== undefined ? apply(ruling.event, result) : ruling.event;
    return { event: frozenCopy(seal(event)), result };
  }
}
