import { asyncScheduler } from 'rxjs';

/** This many requests between two claims are a burst. */
const BURST_REQUESTS = 8;
const TRICKLE = 2;
const LONGEST_YIELD_MS = 5000;
const CALM_MS = 1000;

/**
 * Lets a burst of requests be stored ahead of their turns, which share one thread with them: a sender gives up after
 * seconds, and a stored job can wait. A flood that goes on is no burst, and the turns then get their full share.
 */
export class Burst {
  private requests = 0;
  private began = -Infinity;
  private seen = -Infinity;

  noteRequest(): void {
    this.requests++;
  }

  /** How many of `room` jobs to claim now. */
  share(room: number): number {
    const busy = this.requests >= BURST_REQUESTS;
    this.requests = 0;
    if (!busy) return room;
    const now = asyncScheduler.now();
    if (now - this.seen > CALM_MS) this.began = now;
    this.seen = now;
    return now - this.began < LONGEST_YIELD_MS ? Math.min(room, TRICKLE) : room;
  }
}
