import ts from 'typescript';

const { Alias, Class, Interface, Type, Value } = ts.SymbolFlags;

/**
 * The types that a user can be handed, as a result, a field of one or a callback's argument, and that no entry exports.
 * Exporting such a value fails under `declaration: true`, since the compiler has no name to write for it.
 * `entries` are built .d.ts files. Gives each type's name, with a way to reach it.
 */
export function unnameable(entries: string[], isOurs: (file: string) => boolean) {
  const program = ts.createProgram(entries, { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const exportsOf = (file: ts.SourceFile) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(file)!)
      .map((symbol) => (symbol.flags & Alias ? checker.getAliasedSymbol(symbol) : symbol));
  const exported = new Set(entries.flatMap((file) => exportsOf(program.getSourceFile(file)!)));
  const fileOf = (symbol?: ts.Symbol) => symbol?.declarations?.[0]?.getSourceFile();
  const ours = (symbol?: ts.Symbol) => isOurs(fileOf(symbol)?.fileName ?? '');
  const missing = new Map<string, string>();
  const seen = { given: new Set<ts.Type>(), handed: new Set<ts.Type>(), written: new Set<ts.Type>() };
  const signaturesOf = (type: ts.Type) => [...type.getCallSignatures(), ...type.getConstructSignatures()];
  const argumentsOf = (type: ts.Type) =>
    type.flags & ts.TypeFlags.Object && (type as ts.ObjectType).objectFlags & ts.ObjectFlags.Reference
      ? checker.getTypeArguments(type as ts.TypeReference)
      : [];

  /** `written` is what the compiler has to spell out. */
  function visit(type: ts.Type, how: keyof typeof seen, path: string): void {
    if (seen[how].has(type) || path.length > 400) return;
    seen[how].add(type);
    const next = (part: ts.Type, step = '', as = how) => visit(part, as, path + step);
    if (how === 'handed') next(type, '', 'written');
    const { aliasSymbol, symbol } = type;
    if (how === 'written') {
      // An alias is spelt out in its place, unless a file of the bundle exports it for another.
      const byAlias = aliasSymbol && (!ours(aliasSymbol) || exportsOf(fileOf(aliasSymbol)!).includes(aliasSymbol));
      const name = byAlias ? aliasSymbol : symbol?.flags & (Interface | Class) ? symbol : undefined;
      if (name && ours(name) && !exported.has(name)) missing.set(name.name, path);
      if (name) return (byAlias ? (type.aliasTypeArguments ?? []) : argumentsOf(type)).forEach((part) => next(part));
    }
    if (type.isUnionOrIntersection()) return type.types.forEach((part) => next(part));
    argumentsOf(type).forEach((part) => next(part));
    if (!(type.flags & ts.TypeFlags.Object) || (symbol?.flags & (Interface | Class) && !ours(symbol))) return;
    for (const field of type.getProperties()) {
      const value = checker.getTypeOfSymbol(field);
      const isMethod = signaturesOf(value.getNonNullableType()).length > 0;
      if (isMethod && how !== 'written') call(value.getNonNullableType(), how, `${path}.${field.name}`);
      else next(value, `.${field.name}`);
    }
    checker.getIndexInfosOfType(type).forEach((index) => next(index.type, '[]'));
    call(type, how, path);
  }

  function call(type: ts.Type, how: keyof typeof seen, path: string): void {
    const opposite = ({ given: 'handed', handed: 'given', written: 'written' } as const)[how];
    for (const signature of signaturesOf(type)) {
      visit(signature.getReturnType(), how, `${path}()`);
      for (const one of signature.parameters) visit(checker.getTypeOfSymbol(one), opposite, `${path}(${one.name})`);
    }
  }

  for (const symbol of exported) {
    if (symbol.flags & Value) call(checker.getTypeOfSymbol(symbol), 'handed', symbol.name);
    if (symbol.flags & Type) visit(checker.getDeclaredTypeOfSymbol(symbol), 'handed', symbol.name);
  }
  return missing;
}
