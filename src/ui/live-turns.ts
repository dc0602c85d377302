import { asyncScheduler } from 'rxjs';
import type { LiveTurn } from './live-turn.js';

const KEEP_MS = 600_000;
const MOST_KEPT = 1000;

interface Unread {
  readonly turn: LiveTurn;
  readonly endedAt: number;
}

/** The turns that a page can pick up: those that run, and a session's last one until a client has read its end. */
export class LiveTurns {
  private readonly running = new Map<string, readonly LiveTurn[]>();
  /** Oldest first. */
  private readonly unread = new Map<string, Unread>();

  runningIn(sessionKey: string): readonly LiveTurn[] {
    return this.running.get(sessionKey) ?? [];
  }

  unreadIn(sessionKey: string): Unread | undefined {
    this.sweep();
    return this.unread.get(sessionKey);
  }

  allIn(sessionKey: string): readonly LiveTurn[] {
    const unread = this.unreadIn(sessionKey);
    return [...this.runningIn(sessionKey), ...(unread ? [unread.turn] : [])];
  }

  started(sessionKey: string, turn: LiveTurn): void {
    this.running.set(sessionKey, [...this.runningIn(sessionKey), turn]);
  }

  ended(sessionKey: string, turn: LiveTurn): void {
    const others = this.runningIn(sessionKey).filter((other) => other !== turn);
    if (others.length > 0) this.running.set(sessionKey, others);
    else this.running.delete(sessionKey);
    this.unread.delete(sessionKey);
    this.unread.set(sessionKey, { turn, endedAt: asyncScheduler.now() });
    this.sweep();
  }

  /** Forgets the session's ended turn: this one, or whichever it is. */
  read(sessionKey: string, turn?: LiveTurn): void {
    if (!turn || this.unread.get(sessionKey)?.turn === turn) this.unread.delete(sessionKey);
  }

  /** On use and not by a timer, which would keep the process alive. */
  private sweep(): void {
    for (const [sessionKey, { endedAt }] of this.unread) {
      if (this.unread.size <= MOST_KEPT && endedAt > asyncScheduler.now() - KEEP_MS) return;
      this.unread.delete(sessionKey);
    }
  }
}
