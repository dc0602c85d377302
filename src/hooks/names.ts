/** Whether a name fits a pattern in which `*` stands for any text. Case is ignored. */
export function fits(name: string, pattern: string): boolean {
  const text = name.toLowerCase();
  const [head = '', ...parts] = pattern.trim().toLowerCase().split('*');
  const tail = parts.pop();
  if (tail === undefined) return text === head;
  let at = head.length;
  for (const part of parts) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.startsWith(head) && text.endsWith(tail) && at <= text.length - tail.length;
}

export const fitsAny = (name: string, patterns: readonly string[]): boolean =>
  patterns.some((pattern) => fits(name, pattern));

/** Patterns that admit only what both lists do. Of two that merely overlap, neither is kept. */
export function narrow(earlier: readonly string[] | undefined, later: readonly string[]): readonly string[] {
  if (!earlier) return later;
  const both = [...earlier.filter((name) => fitsAny(name, later)), ...later.filter((name) => fitsAny(name, earlier))];
  return [...new Set(both)];
}
