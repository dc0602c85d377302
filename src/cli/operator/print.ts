import { visible } from '../../messages/printable.js';

/** The options that `commands.ts` declares. Each command has a few of them. */
export interface Flags {
  readonly config?: string;
  readonly json?: boolean;
  readonly owed?: boolean;
  readonly all?: boolean;
  readonly prefix?: string;
  readonly quoted?: boolean;
  readonly modelView?: boolean;
  readonly eligible?: boolean;
  readonly force?: boolean;
  readonly allowSkipped?: boolean;
}

/** Taken before a `Screen` diverts what plugins print. */
const write = process.stdout.write.bind(process.stdout);

export const print = (lines: readonly string[]): void => void write(lines.map((line) => `${line}\n`).join(''));

/** `JSON.stringify` leaves some control characters as they are. Their escapes read back as the same text. */
export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2).split('\n').map(visible));

/** A key as it is typed, or else as a JSON string, which `--quoted` takes. */
export function keyText(sessionKey: string): string {
  const quoted = visible(JSON.stringify(sessionKey));
  return quoted === `"${sessionKey}"` && !/\s/.test(sessionKey) ? sessionKey : quoted;
}

export const timeText = (at: number): string => new Date(at).toISOString().replace(/\.\d+/, '');

/** Past this, one long cell would push every row's next column out of sight. */
const WIDEST = 48;

export function table(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach(({ length }, at) => (widths[at] = Math.min(Math.max(widths[at] ?? 0, length), WIDEST)));
  return rows.map((row) =>
    row
      .map((cell, at) => visible(cell).padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
