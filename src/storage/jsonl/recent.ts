import type { Stats } from 'node:fs';
import { getHeapStatistics } from 'node:v8';
import type { ReadOptions } from '../../sessions/store.js';
import type { Contents } from './read.js';

/** A smaller file is parsed in less time than the flush at the end of its turn takes. */
const SMALLEST_BYTES = 32 * 1024;
const SHARE_OF_HEAP = 1 / 16;
const IDLE_MS = 60_000;

interface Kept {
  readonly contents: Contents;
  readonly bytes: number;
  readonly stats: Stats;
  readonly expiry: NodeJS.Timeout;
}

const isSame = (a: Stats, b: Stats): boolean =>
  a.ino === b.ino && a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs;

/**
 * The live parts of the long transcripts in recent use, parsed. One is given out only while its file is exactly as
 * it was left.
 */
export class Recent {
  private readonly kept = new Map<string, Kept>();
  private bytes = 0;

  constructor(private readonly mostBytes = getHeapStatistics().heap_size_limit * SHARE_OF_HEAP) {}

  get(file: string, stats: Stats, { live }: ReadOptions): Contents | undefined {
    const kept = this.kept.get(file);
    return kept && isSame(kept.stats, stats) && (live || kept.contents.skipped === 0) ? kept.contents : undefined;
  }

  set(file: string, stats: Stats, contents: Contents): void {
    this.delete(file);
    if (stats.size < SMALLEST_BYTES) return;
    const bytes = Math.max(stats.size - contents.skipped, SMALLEST_BYTES);
    this.bytes += bytes;
    // The newest stays whatever its size: its turn had all of it in memory anyway.
    while (this.bytes > this.mostBytes && this.kept.size > 0) {
      // Any one, since among sessions that take turns the least recent is the one that is needed next.
      this.delete([...this.kept.keys()][Math.floor(Math.random() * this.kept.size)] as string);
    }
    this.kept.set(file, { contents, bytes, stats, expiry: setTimeout(() => this.delete(file), IDLE_MS).unref() });
  }

  delete(file: string): void {
    const kept = this.kept.get(file);
    if (!kept) return;
    clearTimeout(kept.expiry);
    this.bytes -= kept.bytes;
    this.kept.delete(file);
  }
}
