/** The first pause and the longest, in milliseconds. */
export interface Pauses {
  readonly first: number;
  readonly most: number;
}

/** The pause after so many failures in a row, counted from 1. It doubles each time. */
export const backoff = ({ first, most }: Pauses, failures: number): number =>
  Math.min(first * 2 ** (failures - 1), most);

/** Less by up to a quarter, so that those who failed together do not come back together. */
export const jitter = (ms: number): number => Math.round(ms * (1 - Math.random() / 4));
