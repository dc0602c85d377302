import JSON5 from 'json5';

/** A comment, a string, a mark, or a bare word. */
const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|[{}[\]:,]|[^\s{}[\]:,/]+/g;

interface Span {
  readonly start: number;
  readonly end: number;
}

/** Where a value lies in the text. */
interface Node extends Span {
  readonly members?: Map<string, Node>;
  /** An object's last value, and whether a comma follows it. */
  readonly last?: Node & { readonly keyStart: number; readonly comma: boolean };
}

/** The text is known to be valid, so this only has to find its way around. */
function outline(text: string): Node {
  const tokens = [...text.matchAll(TOKEN)].filter(([token]) => !token.startsWith('/'));
  let at = 0;
  const peek = (): string | undefined => tokens[at]?.[0];
  const take = (): Span => {
    const { index, 0: token } = tokens[at++] as RegExpExecArray;
    return { start: index, end: index + token.length };
  };
  const value = (): Node => {
    const opener = peek();
    const first = take();
    if (opener !== '{' && opener !== '[') return first;
    const members = opener === '{' ? new Map<string, Node>() : undefined;
    let last: Node['last'];
    while (peek() !== '}' && peek() !== ']') {
      const key = members && Object.keys(JSON5.parse<object>(`{${peek()}:0}`))[0];
      const keyStart = members ? take().start : 0;
      if (members) take();
      last = { ...value(), keyStart, comma: peek() === ',' };
      if (last.comma) take();
      members?.set(key as string, last);
    }
    return { start: first.start, end: take().end, members, last };
  };
  return value();
}

/** Keys are quoted, so that a file that is plain JSON stays so. */
const nested = ([key, ...rest]: readonly string[], value: boolean): string =>
  key === undefined ? String(value) : `{ ${JSON.stringify(key)}: ${nested(rest, value)} }`;

function addMember(text: string, { end, last }: Node, member: string): string {
  const at = text.slice(0, end - 1).trimEnd().length;
  const [lineEnd, closingIndent] = /(\r?\n)([ \t]*)$/.exec(text.slice(at, end - 1))?.slice(1) ?? [];
  const indent = (last && /\n([ \t]*)$/.exec(text.slice(0, last.keyStart))?.[1]) ?? `${closingIndent}  `;
  const head = last && !last.comma ? `${text.slice(0, last.end)},${text.slice(last.end, at)}` : text.slice(0, at);
  return `${head}${lineEnd ? lineEnd + indent : ' '}${member}${last?.comma ? ',' : ''}${text.slice(at)}`;
}

/** Sets one flag in valid JSON5 text, and leaves every other character as it was. */
export function setFlag(text: string, path: readonly string[], value: boolean): string {
  let node = outline(text);
  let rest = path;
  while (rest.length > 0 && node.members) {
    const member = node.members.get(rest[0] as string);
    if (!member) return addMember(text, node, nested(rest, value).slice(2, -2));
    node = member;
    rest = rest.slice(1);
  }
  return text.slice(0, node.start) + nested(rest, value) + text.slice(node.end);
}
