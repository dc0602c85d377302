/** Refuses what a later release stored, since this one would misread it. */
export function checkVersion(what: string, found: number, known: number): void {
  if (found > known) {
    throw new Error(`${what} has format version ${found}, and this release reads up to ${known}. Upgrade turnstream`);
  }
}
