import type { Problem } from '../../messages/options.js';

export const REFERENCE = /\$(\$)?\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/**
 * Fills in `${VAR}` and `${VAR:-default}` in every string. It works on the parsed config, so that a variable's value
 * is only ever text. An empty variable counts as unset: an empty token is never what was meant.
 */
export function withEnvironment(value: unknown, problems: Problem[], path: readonly PropertyKey[] = []): unknown {
  if (typeof value === 'string') {
    return value.replace(REFERENCE, (whole, escaped: string | undefined, name: string, fallback?: string) => {
      if (escaped) return whole.slice(1);
      const found = (Object.hasOwn(process.env, name) && process.env[name]) || fallback;
      const message = `The environment variable ${name} is not set. Set it, or write $${whole} for the text itself`;
      if (found === undefined) problems.push({ path, message });
      return found ?? whole;
    });
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, at) => withEnvironment(item, problems, [...path, at]));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, withEnvironment(item, problems, [...path, key])]),
  );
}
