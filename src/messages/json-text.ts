// JSON as models write it.
const FENCED = /^```(?:json)?\s*([^]*?)```$/i;

export function jsonIn(text: string): { value: unknown } | undefined {
  const trimmed = text.trim();
  try {
    return { value: JSON.parse(FENCED.exec(trimmed)?.[1] ?? trimmed) };
  } catch {
    return undefined;
  }
}

/** JSON is written out afresh, so that no escape such as `\u0034` hides text from a guard. Other text stays as it is. */
export function canonicalJson(text: string): string {
  const json = jsonIn(text);
  return json ? JSON.stringify(json.value) : text;
}

/** A schema may have made a BigInt of an argument. */
export const jsonOf = (value: unknown): string =>
  JSON.stringify(value ?? null, (_key, item: unknown) => (typeof item === 'bigint' ? String(item) : item));
