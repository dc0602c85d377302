import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export const read = (path: string) => readFileSync(join(root, path), 'utf8');

export const pages = [
  'README.md',
  ...readdirSync(join(root, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

export const FENCE = /^( *)```(\S*)\n([^]*?)^\1```$/gm;

/** A page's code blocks in one language. `line` is that of the opening fence. */
export function samplesIn(page: string, language: string, text = read(page)) {
  return [...text.matchAll(FENCE)]
    .filter((match) => match[2] === language)
    .map((match) => ({ page, language, line: text.slice(0, match.index).split('\n').length, code: match[3]! }));
}

/** The file that a sample's first line names, as in `// plugins/refunds.ts`. */
export const fileOf = (code: string) => /^\/\/ (\S+\.ts)\n/.exec(code)?.[1];

/** A program with the repository's compiler options. `sources` are files that exist only in memory. */
export function compile(files: string[], sources = new Map<string, string>()) {
  const { options } = ts.convertCompilerOptionsFromJson(JSON.parse(read('tsconfig.json')).compilerOptions, root);
  const host = { ...ts.createCompilerHost(options), getCurrentDirectory: () => root };
  const fromDisk = host.getSourceFile;
  // So that one source can import another, in a folder that is not on disk.
  host.fileExists = (name) => sources.has(name) || ts.sys.fileExists(name);
  host.directoryExists = undefined;
  host.getSourceFile = (name, version) =>
    sources.has(name) ? ts.createSourceFile(name, sources.get(name)!, version) : fromDisk(name, version);
  return ts.createProgram(files, options, host);
}
