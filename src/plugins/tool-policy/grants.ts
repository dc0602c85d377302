import type { HookContext } from '../../messages/context.js';

const MOST_SESSIONS = 10_000;

/** An id means one person only on its own channel and account. With no id, a webhook is still not the user. */
function keyOf(ctx: HookContext, what: string): string {
  const { agentId, sessionId, channel, accountId, from, senderId = from, trigger } = ctx;
  return JSON.stringify([agentId, sessionId, channel, accountId, senderId ?? { trigger }, what]);
}

/** What was answered with `allow-always`. It holds for the sender who caused the call, in that session. */
export class Grants {
  private readonly bySession = new Map<string | undefined, Set<string>>();

  has(ctx: HookContext, what: string): boolean {
    return this.bySession.get(ctx.sessionKey)?.has(keyOf(ctx, what)) ?? false;
  }

  add(ctx: HookContext, what: string): void {
    const { sessionKey } = ctx;
    // Calls outside any session may be anybody's.
    if (sessionKey === undefined) return;
    const granted = this.bySession.get(sessionKey) ?? new Set();
    this.bySession.delete(sessionKey);
    this.bySession.set(sessionKey, granted.add(keyOf(ctx, what)));
    if (this.bySession.size > MOST_SESSIONS) this.end(this.bySession.keys().next().value);
  }

  end(sessionKey: string | undefined): void {
    this.bySession.delete(sessionKey);
  }
}
