/** The run only has to show that the benchmark works. */
export const checking = process.env.BENCH_CHECK === '1';

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

/** Microseconds per call: the median of 21 batches of about 25 ms, after a warm-up of a second. */
export async function microseconds(work: () => unknown): Promise<number> {
  const batch = async (size: number): Promise<number> => {
    const start = performance.now();
    for (let done = 0; done < size; done++) {
      const result = work();
      if (result instanceof Promise) await result;
    }
    const each = (performance.now() - start) / size;
    // A real process lets its event loop turn, and work that was put off until then must not pile up.
    await new Promise(setImmediate);
    return each;
  };
  if (checking) return (await batch(2)) * 1000;

  let size = 1;
  for (const end = performance.now() + 1000; performance.now() < end;)
    size = Math.ceil(Math.min(size * 4, 25 / (await batch(size))));
  const samples: number[] = [];
  while (samples.length < 21) samples.push(await batch(size));
  return median(samples) * 1000;
}

export function heapBytes(): number {
  globalThis.gc?.();
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

/** Prints the figures for the suite, and leaves whatever is still waiting. */
export function report(figures: unknown): void {
  process.stdout.write(JSON.stringify(figures), () => process.exit(0));
}
