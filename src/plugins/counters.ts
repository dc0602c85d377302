/** Named totals. The `budget` plugin keeps its counts here, so that they can outlive a process or be shared. */
export interface Counters {
  /** A name that was never added to counts 0. */
  get(name: string): number | Promise<number>;
  add(name: string, amount: number): void | Promise<void>;
}
