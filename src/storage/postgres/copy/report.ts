/** What one run added to the database. */
export interface Report {
  transcripts: number;
  archives: number;
  jobs: number;
  runs: number;
  events: number;
  counts: number;
  /** What was left out, and why. */
  readonly problems: string[];
}
