/**
 * The released programs that we broke on purpose, each with a heading or phrase of its step in docs/upgrading.md.
 * A row looks like `'docs/hooks.md:120': 'A guard that fails blocks'`. One that still works fails the check.
 */
export const BROKEN: Record<string, string> = {
  'examples/github-webhook.ts': 'a store that lasts',
  'examples/inspect.ts': 'a store that lasts',
};
