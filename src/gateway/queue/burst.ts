/** This many requests within one window are a burst: more than the turns could keep up with. */
const BURST_REQUESTS = 32;
const WINDOW_MS = 50;
/** During a burst, one job is claimed this often. */
const TRICKLE_MS = 200;
const LONGEST_YIELD_MS = 5000;
const CALM_MS = 1000;

/**
 * Lets a burst of requests be stored ahead of their turns, which share one thread with them: a sender gives up after
 * seconds, and a stored job can wait. A flood that goes on is no burst, and the turns then get their full share.
 */
export class Burst {
  private requests = 0;
  private windowAt = -Infinity;
  private trickledAt = -Infinity;
  private began = -Infinity;
  private seen = -Infinity;

  noteRequest(): void {
    const now = performance.now();
    if (now - this.windowAt > WINDOW_MS) [this.windowAt, this.requests] = [now, 0];
    if (++this.requests < BURST_REQUESTS) return;
    if (now - this.seen > CALM_MS) this.began = now;
    this.seen = now;
  }

  /** How many of `room` jobs to claim now. */
  share(room: number): number {
    const now = performance.now();
    if (now - this.seen > WINDOW_MS || now - this.began >= LONGEST_YIELD_MS) return room;
    if (now - this.trickledAt < TRICKLE_MS) return 0;
    this.trickledAt = now;
    return Math.min(room, 1);
  }
}
