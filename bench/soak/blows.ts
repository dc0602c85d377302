import { STALL_MS } from '../../src/storage/postgres/database.js';
import type { Blow, Statement } from '../../test/cluster/proxy.js';
import { WRITES } from '../../test/cluster/writes.js';

/** Long enough for the work to be done on another connection, so that each fault is one connection's. */
const GAP_MS = STALL_MS + 1500;

/** Chooses the connections to cut and to stall: each kind of write as often as the gap allows, and one stall at a time. */
export class Blows {
  readonly writes = Object.entries(WRITES).map(([name, pattern]) => ({ name, pattern, cut: 0, stall: 0, nextAt: 0 }));
  private nextStallAt = 0;

  total(how: Blow['how']): number {
    return this.writes.reduce((sum, write) => sum + write[how], 0);
  }

  readonly strike = ({ said, commits }: Statement): Blow | undefined => {
    const now = performance.now();
    const write = commits ? this.writes.find(({ pattern, nextAt }) => now >= nextAt && pattern.test(said)) : undefined;
    if (!write) return undefined;
    // The commonest writes would otherwise get every stall.
    const isDue = write.stall < this.total('stall') / this.writes.length + 1;
    const how = isDue && now >= this.nextStallAt ? 'stall' : 'cut';
    write.nextAt = now + GAP_MS;
    if (how === 'stall') this.nextStallAt = write.nextAt;
    return { how, when: write[how]++ % 2 === 0 ? 'after' : 'before' };
  };
}
