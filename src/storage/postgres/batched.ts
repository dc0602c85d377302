/** Bounds one statement's size. */
const MOST_ITEMS = 100;

interface Call<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/** Calls that arrive while `work` is busy share its next run, and so one commit. It gives a result for each item. */
export function batched<Item, Result>(
  work: (items: readonly Item[]) => Promise<readonly Result[]>,
): (item: Item) => Promise<Result> {
  const waiting: Call<Item, Result>[] = [];
  let busy = false;

  async function drain(): Promise<void> {
    while (waiting.length > 0) {
      const calls = waiting.splice(0, MOST_ITEMS);
      try {
        const results = await work(calls.map(({ item }) => item));
        calls.forEach(({ resolve }, at) => resolve(results[at] as Result));
      } catch (error) {
        // Those behind fail too. Otherwise each batch in turn would wait out a dead network.
        for (const { reject } of [...calls, ...waiting.splice(0)]) reject(error);
      }
    }
    busy = false;
  }

  return (item) =>
    new Promise((resolve, reject) => {
      waiting.push({ item, resolve, reject });
      if (!busy) setImmediate(() => void drain());
      busy = true;
    });
}
