const NAME = String.raw`[A-Za-z_$][\w$]*`;

/** `require(path)` or `jitiImport(path)`, and the name or the pattern that it is bound to, through any wrappers. */
const LOADS = new RegExp(
  String.raw`(?:(?:(?<![\w$])(${NAME})|\{([^{}]*)\})\s*=\s*(?:await\s+|Promise\.resolve\(\)\.then\(\(\)\s*=>\s*|${NAME}\()*)?` +
    String.raw`(?<![\w$])(?:_*require|jitiImport)\(\s*["'](openclaw/plugin-sdk[\w/-]*)["']`,
  'g',
);

/** What a minifier has named is too short to be told from the same name in another scope. */
const SHORTEST_BINDING = 3;

function membersOf(binding: string, code: string): string[] {
  if (binding.length < SHORTEST_BINDING) return [];
  const uses = new RegExp(String.raw`(?<![\w$./-])${binding.replaceAll('$', '\\$')}\.(${NAME})`, 'g');
  return Array.from(code.matchAll(uses), ([, name]) => name as string);
}

const keysOf = (pattern: string): string[] =>
  pattern.split(',').flatMap((part) => new RegExp(`^${NAME}`).exec(part.trim()) ?? []);

/**
 * What compiled code takes from OpenClaw's SDK. In CommonJS a missing name is only undefined, and would fail at its
 * first use, perhaps days later. The compiler has by now dropped the imports that were only types.
 */
export const sdkImportsIn = (code: string): { path: string; names: string[] }[] =>
  Array.from(code.matchAll(LOADS), ([, binding, pattern = '', path = '']) => ({
    path,
    names: (binding ? membersOf(binding, code) : keysOf(pattern)).filter((name) => name !== 'default'),
  }));
