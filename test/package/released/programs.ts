import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { expect, inject } from 'vitest';
import { scratch, startNode } from '../../support/process.js';
import { compilerOptions, dir, files } from './checkout.js';

/** A function that runs the released program of that name, or the reason why it is only type-checked. */
export type Check = ((name: string) => Promise<void>) | string;

interface StartOptions {
  cwd?: string;
  env?: Record<string, string>;
  /** Text to replace in the compiled program, such as a fixed port. */
  swap?: Record<string, string>;
  /** JavaScript to append, which uses what the program only sets up. */
  then?: string;
}

export const cli = join(inject('app'), 'node_modules/.bin/turnstream');

const standIns = join(dir, 'stand-ins.mjs');
copyFileSync(new URL('stand-ins.mjs', import.meta.url), standIns);

const { options } = ts.convertCompilerOptionsFromJson({ ...compilerOptions, noEmit: false }, dir);
const sources = [...files.values()].filter((file) => /\.tsx?$/.test(file));
const host = { ...ts.createCompilerHost(options), getCurrentDirectory: () => dir };
const program = ts.createProgram(sources, options, host);
program.emit();

const sourceOf = (name: string) => program.getSourceFile(files.get(name)!)!;

/** What the compiler says of a program, given the installed package's types. */
export const typeErrorsIn = (name: string) =>
  ts.formatDiagnostics(ts.getPreEmitDiagnostics(program, sourceOf(name)), host);

const declaredIn = (name: string) =>
  sourceOf(name)
    .statements.filter((statement) => statement.getText().startsWith('declare '))
    .flatMap((statement) => (ts.isVariableStatement(statement) ? statement.declarationList.declarations : statement))
    .filter((declaration) => !ts.isModuleDeclaration(declaration))
    .map((declaration) => ts.getNameOfDeclaration(declaration as ts.Declaration)!.getText());

/** Starts a program, with `kit` and a global for each name that it `declare`s. Both are from stand-ins.mjs. */
export function start(name: string, { cwd = scratch(), env, swap = {}, then = '' }: StartOptions = {}) {
  const compiled = files.get(name)!.replace(/\.ts$/, '.js');
  let code = readFileSync(compiled, 'utf8');
  for (const [from, to] of Object.entries(swap)) {
    // A swap that missed would leave the program aimed at its real address.
    expect(code).toContain(from);
    code = code.replaceAll(from, () => to);
  }
  const main = compiled.replace(/js$/, 'run.js');
  writeFileSync(main, `${code}\n${then}\n`);
  return startNode(['--import', standIns, main], { cwd, env: { ...env, DECLARED: JSON.stringify(declaredIn(name)) } });
}

/** The output of a process that must succeed without a warning. */
export async function outputOf({ ended }: ReturnType<typeof startNode>) {
  const { code, stdout, stderr } = await ended;
  expect({ code, stderr }, stdout + stderr).toEqual({ code: 0, stderr: '' });
  return stdout;
}

export const lines = (...all: string[]) => all.map((line) => `${line}\n`).join('');

/** The program, followed by the code in `then`, prints these lines. */
export const prints =
  (then: string, expected: string[], swap?: Record<string, string>) =>
  async (name: string): Promise<void> =>
    expect(await outputOf(start(name, { then, swap }))).toBe(lines(...expected));
