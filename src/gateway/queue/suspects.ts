// Finds the job that ends its process. A job is blamed only for a crash that it had no company in, so those that have
// been through several are run in ever smaller groups, until the one at fault is alone.
import type { ClaimedJob, RunEnding } from './backend.js';

export class Suspects {
  private readonly admitted = new Set<ClaimedJob>();

  constructor(private readonly maxAttempts: number) {}

  /** A job is to run with no other, so none may be claimed. */
  get isolating(): boolean {
    return [...this.admitted].some((claim) => this.needsSolitude(claim));
  }

  /** The end of a job that is not to run again. */
  blame({ attempt, diedAlone }: ClaimedJob): RunEnding | undefined {
    if (attempt <= this.maxAttempts || diedAlone === false) return undefined;
    const reason = `The turn was interrupted ${attempt - 1} times (gateway.maxAttempts)`;
    return { status: 'failed', code: 'crashed', reason };
  }

  /** False if its group is full. */
  admit(claim: ClaimedJob): boolean {
    const size = this.groupSize(claim);
    if (size === Infinity) return true;
    const peers = [...this.admitted].filter((other) => this.groupSize(other) === size);
    if (peers.length < size) this.admitted.add(claim);
    return peers.length < size;
  }

  needsSolitude(claim: ClaimedJob): boolean {
    return this.groupSize(claim) === 1;
  }

  leave(claim: ClaimedJob): void {
    this.admitted.delete(claim);
  }

  private groupSize({ attempt }: ClaimedJob): number {
    // One crash is most likely nobody's fault, so its jobs all resume at once.
    if (attempt <= 2) return Infinity;
    if (attempt === 3) return 16;
    return attempt < this.maxAttempts ? 4 : 1;
  }
}
