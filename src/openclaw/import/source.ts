import * as z from 'zod';
import { resolvePath } from '../../storage/files.js';
import { Section, type LeftBehind } from './section.js';
import { inOurSyntax, reference, Variables } from './variables.js';

/** One installation of OpenClaw, as it is being read. */
export class Source {
  readonly root: Section;
  readonly variables: Variables;
  /** What the operator has to see to. */
  readonly toDo: string[] = [];
  /** Besides keys of the config. */
  readonly leftOnDisk: LeftBehind[] = [];

  /** `dir` holds the config, and by default the workspace, the plugins and the hooks. */
  constructor(
    config: unknown,
    readonly dir: string,
  ) {
    this.root = new Section(inOurSyntax(config));
    this.variables = new Variables(this.root, dir);
  }

  /** Absolute, since the new config may lie elsewhere. */
  path(text: string): string {
    return resolvePath(this.variables.expand(text), this.dir);
  }

  /** A key or a token. One that is kept in a vault is taken from the variable `name` instead. */
  secret(section: Section, name: string): string | undefined {
    if (!section.given) return undefined;
    if (typeof section.value === 'string')
      return section.text()?.replace(/^\$([A-Z_][A-Z\d_]*)$/, (_, id: string) => reference(id));
    const variable = name.toUpperCase().replace(/\W/g, '_');
    section.leave(`Only secrets in variables can be read. This one is now taken from ${variable}`);
    return reference(variable);
  }

  /** Headers, or a program's variables. `prefix` starts the names of those that have to become variables. */
  secrets(section: Section, prefix: string): Record<string, string> {
    const valueOf = (key: string, member: Section): string | undefined =>
      member.value instanceof Object ? this.secret(member, `${prefix}_${key}`) : member.take(z.coerce.string());
    return Object.fromEntries(section.members.map(([key, member]) => [key, valueOf(key, member) ?? '']));
  }
}
