import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

export const root = fileURLToPath(new URL('../..', import.meta.url));

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** `turnstream`, `turnstream/operators` and so on. */
export const ENTRIES = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `turnstream${path.slice(1)}`);

const sourceOf = (entry: string) => {
  const path = join(root, entry === 'turnstream/operators' ? 'operators' : entry.replace('turnstream', 'src'));
  return existsSync(`${path}.ts`) ? `${path}.ts` : join(path, 'index.ts');
};

/** A program over the .d.ts files of the entries, which are emitted to memory. */
function declarationProgram() {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, root);
  const emitting = { ...options, noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true };
  const source = ts.createProgram(ENTRIES.map(sourceOf), emitting);
  const emitted = new Map<string, string>();
  source.emit(undefined, (file, text) => emitted.set(file, text));
  const host = ts.createCompilerHost(options);
  host.fileExists = (file) =>
    emitted.has(file) || (!emitted.has(file.replace(/\.ts$/, '.d.ts')) && ts.sys.fileExists(file));
  host.getSourceFile = (file, version) =>
    emitted.has(file) ? ts.createSourceFile(file, emitted.get(file)!, version, true) : source.getSourceFile(file);
  return { program: ts.createProgram([...emitted.keys()], options, host), emitted };
}

export interface Declaration {
  name: string;
  text: string;
  hasAny: boolean;
}

/** What each entry exports, and then every type of ours that those declarations lead to. */
export function publicDeclarations() {
  const { program, emitted } = declarationProgram();
  const checker = program.getTypeChecker();
  const printer = ts.createPrinter({ removeComments: true });
  const resolve = (symbol: ts.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const statementsOf = (symbol: ts.Symbol) =>
    (symbol.declarations ?? [])
      .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
      .filter((node) => node.parent && ts.isSourceFile(node.parent) && emitted.has(node.parent.fileName));
  const reached = new Set<ts.Symbol>();

  function describe(symbol: ts.Symbol, name = symbol.name): Declaration {
    let hasAny = false;
    const visit = (node: ts.Node) => {
      hasAny ||= node.kind === ts.SyntaxKind.AnyKeyword;
      const named = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
      if (named && statementsOf(resolve(named)).length > 0) reached.add(resolve(named));
      node.forEachChild(visit);
    };
    const statements = statementsOf(symbol);
    if (statements.length === 0) throw new Error(`No declaration was emitted for ${name}`);
    statements.forEach(visit);
    const text = statements
      .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()))
      .join('\n')
      // Where a type lives is not part of the API.
      .replace(/import\(["']\.[^)]*\)\./g, '')
      .replace(/^(export )?(declare )?/gm, '');
    return { name, hasAny, text: name === symbol.name ? text : `// As ${name}:\n${text}` };
  }

  const byName = (a: Declaration, b: Declaration) => `${a.name} ${a.text}`.localeCompare(`${b.name} ${b.text}`, 'en');
  const exported = new Set<ts.Symbol>();
  const sections = new Map<string, Declaration[]>();
  for (const entry of ENTRIES) {
    const file = program.getSourceFile(sourceOf(entry).replace(/\.ts$/, '.d.ts'))!;
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(file)!);
    for (const symbol of symbols) exported.add(resolve(symbol));
    sections.set(entry, symbols.map((symbol) => describe(resolve(symbol), symbol.name)).sort(byName));
  }
  const unnamed: Declaration[] = [];
  // The set grows while it is walked.
  for (const symbol of reached) if (!exported.has(symbol)) unnamed.push(describe(symbol));
  return sections.set('Not exported, but part of the signatures above', unnamed.sort(byName));
}
