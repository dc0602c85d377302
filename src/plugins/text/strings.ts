/** The strings and the names inside a value, which its JSON shows only in escaped form. */
export function stringsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return (Array.isArray(value) ? value : Object.entries(value).flat()).flatMap(stringsIn);
}
