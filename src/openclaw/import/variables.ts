// Both configs take `${NAME}` from the environment. OpenClaw also has files of variables, and knows only capitals.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { REFERENCE } from '../../storage/config-file.js';
import { readText } from '../../storage/files.js';
import { isRecord } from './read.js';
import { Section, UNUSED_VARIABLE, type LeftBehind } from './section.js';

const THEIRS = /^\$\$?\{[A-Z_][A-Z\d_]*\}$/;

/** Text that no variable is read from. */
export const literal = (text: string): string => text.replace(REFERENCE, (whole) => `$${whole}`);

export const reference = (name: string): string => `\${${name}}`;

/** Every text in a value, changed. */
function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isRecord(value)) return value;
  // One of OpenClaw's references to a secret.
  const isReference = Object.keys(value).every((key) => ['source', 'provider', 'id'].includes(key));
  if (isReference && value.source === 'env' && typeof value.id === 'string') return reference(value.id);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

/** OpenClaw's config, with texts that mean the same in ours. */
export const inOurSyntax = (config: unknown): unknown =>
  mapTexts(config, (text) => text.replace(REFERENCE, (whole) => (THEIRS.test(whole) ? whole : `$${whole}`)));

/** The variables that OpenClaw has without the environment: those of its `.env` file, and then those of its config. */
export class Variables {
  private readonly file: string;
  private readonly ofFile: Section;
  private readonly inline: Section;

  constructor(root: Section, dir: string) {
    this.file = join(dir, '.env');
    const text = existsSync(this.file) ? readText(this.file) : '';
    this.ofFile = new Section(parseEnv(text));
    this.inline = root.at('env');
  }

  /** Those of the file that nothing has asked for. */
  get unused(): LeftBehind[] {
    return this.ofFile.leftBehind().map(({ what }) => ({ what: `${what} in ${this.file}`, why: UNUSED_VARIABLE }));
  }

  /** What the text comes to on this machine. A variable with no value stays as it is. */
  expand(text: string): string {
    return text.replace(REFERENCE, (whole, escaped: string | undefined, name: string) =>
      escaped ? whole.slice(1) : process.env[name] || (this.valueOf(name) ?? whole),
    );
  }

  /** Writes their values in as defaults, so that the environment still wins. Gives the names that have none. */
  fill<Config>(config: Config): { config: Config; needed: string[] } {
    const needed = new Set<string>();
    const withDefault = (whole: string, escaped: string | undefined, name: string, fallback?: string): string => {
      if (escaped) return whole;
      const value = this.valueOf(name) ?? fallback;
      if (value === undefined) return (needed.add(name), whole);
      // A brace would end the default.
      return value.includes('}') ? literal(value) : `\${${name}:-${value}}`;
    };
    return { config: mapTexts(config, (text) => text.replace(REFERENCE, withDefault)) as Config, needed: [...needed] };
  }

  private valueOf(name: string): string | undefined {
    const { inline, ofFile } = this;
    return [ofFile.at(name), inline.at('vars', name), inline.at(name)].map((place) => place.text()).find(Boolean);
  }
}
