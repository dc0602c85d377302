import type { Stats } from 'node:fs';
import type { Entry } from '../../sessions/store.js';

/** A smaller file is parsed in less time than the flush at the end of its turn takes. */
const SMALLEST_BYTES = 32 * 1024;
const TOTAL_BYTES = 32 * 1024 * 1024;
const IDLE_MS = 60_000;

interface Kept {
  readonly entries: readonly Entry[];
  readonly stats: Stats;
  readonly expiry: NodeJS.Timeout;
}

const isSame = (a: Stats, b: Stats): boolean =>
  a.ino === b.ino && a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs;

/** The long transcripts in recent use, parsed. One is given out only while its file is exactly as it was left. */
export class Recent {
  private readonly kept = new Map<string, Kept>();
  private bytes = 0;

  get(file: string, stats: Stats): readonly Entry[] | undefined {
    const kept = this.kept.get(file);
    return kept && isSame(kept.stats, stats) ? kept.entries : undefined;
  }

  set(file: string, stats: Stats, entries: readonly Entry[]): void {
    this.delete(file);
    if (stats.size < SMALLEST_BYTES) return;
    this.bytes += stats.size;
    // The newest stays whatever its size: its turn had all of it in memory anyway.
    for (const oldest of this.kept.keys()) {
      if (this.bytes <= TOTAL_BYTES) break;
      this.delete(oldest);
    }
    this.kept.set(file, { entries, stats, expiry: setTimeout(() => this.delete(file), IDLE_MS).unref() });
  }

  delete(file: string): void {
    const kept = this.kept.get(file);
    if (!kept) return;
    clearTimeout(kept.expiry);
    this.bytes -= kept.stats.size;
    this.kept.delete(file);
  }
}
