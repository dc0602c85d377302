import { asyncScheduler } from 'rxjs';
import type { HookContext } from '../../messages/context.js';
import { sessionCounts, type Counters } from '../../sessions/counters.js';

export interface Allowance {
  /** Tokens under one session key, its subagents' included. A reset does not refill it. */
  readonly perSession?: number;
  /** Tokens in all sessions, per UTC day. */
  readonly perDay?: number;
  /** As `perSession`, in US dollars. */
  readonly perSessionUsd?: number;
  /** As `perDay`, in US dollars. */
  readonly perDayUsd?: number;
}

export interface Cost {
  readonly tokens: number;
  readonly usd: number;
}

interface Account {
  readonly name: string;
  readonly unit: keyof Cost;
  readonly limit: number;
  readonly per: 'session' | 'day';
}

/** Counts are whole numbers, so dollars count in millionths. Rounding up keeps the cheapest call from being free. */
const counted = (unit: keyof Cost, amount: number): number =>
  unit === 'tokens' ? amount : Math.ceil(Number((amount * 1e6).toPrecision(12)));

/** What has been spent, by session and by day. */
export class Ledger {
  /** No turn waits for a Void handler, so a check has to wait for the charges that are on their way. */
  private landed?: Promise<unknown>;

  constructor(
    private readonly allowance: Allowance,
    private readonly counters: Counters,
  ) {}

  charge(ctx: HookContext, cost: Cost): Promise<unknown> | undefined {
    const accounts = this.accountsOf(ctx).filter(({ unit }) => cost[unit] > 0);
    if (accounts.length === 0) return undefined;
    const charging = Promise.all(
      accounts.map(async ({ name, unit }) => this.counters.add(name, counted(unit, cost[unit]))),
    );
    const earlier = this.landed;
    // One that never lands is given up with its handler, or it would block every later turn.
    this.landed = new Promise((over) => {
      ctx.signal.addEventListener('abort', over);
      charging.then(over, over);
    }).then(() => earlier);
    return charging;
  }

  /** Says which limit has been reached, if any has. */
  async exhausted(ctx: HookContext): Promise<string | undefined> {
    await this.landed;
    for (const { name, unit, limit, per } of this.accountsOf(ctx)) {
      if ((await this.countOf(name)) >= counted(unit, limit))
        return `The budget of ${unit === 'usd' ? `$${limit}` : `${limit} tokens`} per ${per} is used up.`;
    }
    return undefined;
  }

  /** A count that is no number would be under every limit. Stores give text, and nothing for a name that is new. */
  private async countOf(name: string): Promise<number> {
    const given: unknown = await this.counters.get(name);
    const count = Number(given ?? 0);
    if (Number.isNaN(count)) throw new TypeError(`counters.get gave no number for ${name}`);
    return count;
  }

  private accountsOf({ lineage, sessionKey }: HookContext): Account[] {
    const { perSession, perDay, perSessionUsd, perDayUsd } = this.allowance;
    const session = sessionCounts(lineage?.[0] ?? sessionKey);
    const day = new Date(asyncScheduler.now()).toISOString().slice(0, 10);
    const accounts = [
      { name: session.tokens, unit: 'tokens', limit: perSession, per: 'session' },
      { name: `budget:day:${day}`, unit: 'tokens', limit: perDay, per: 'day' },
      { name: session.usd, unit: 'usd', limit: perSessionUsd, per: 'session' },
      { name: `budget:microusd:day:${day}`, unit: 'usd', limit: perDayUsd, per: 'day' },
    ] as const;
    return accounts.flatMap(({ limit, ...account }) => (limit === undefined ? [] : { ...account, limit }));
  }
}
