import type { LanguageModelV3FunctionTool } from '@ai-sdk/provider';
import type { Params } from '../../messages/messages.js';
import type { ModelName } from '../../messages/model.js';
import { roundedIn } from '../../messages/rounded.js';
import type { ToolSpec } from '../../messages/tool.js';
import { fieldsOf, isFields, listOf, parsed, wellFormed, type Fields } from '../../messages/json.js';
import { argumentsAsSent } from '../answer/arguments.js';
import { digest } from '../digest.js';
import { objectRoot } from './object-root.js';
import { portableSchema } from './schema.js';

type Aliases = ReadonlyMap<string, string>;

const LONGEST = 64;

/** Gives each name a form that `repair` leaves alone, and no two the same. A name that is fine keeps itself. */
function aliasesFor(names: readonly string[], repair: (name: string) => string): Map<string, string> {
  const isFine = (name: string): boolean => name.length <= LONGEST && repair(name) === name;
  const taken = new Set(names.filter(isFine));
  const aliases = new Map<string, string>();
  // Sorted, so that the order in which tools were registered changes nothing.
  for (const name of names.filter((other) => !isFine(other)).sort()) {
    const plain = repair(name);
    const alias =
      plain.length > LONGEST || taken.has(plain) ? `${plain.slice(0, LONGEST - 9)}_${digest(name).slice(8)}` : plain;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

const reversed = (aliases: ReadonlyMap<string, string>): Map<string, string> =>
  new Map([...aliases].map(([name, alias]) => [alias, name]));

const repairName = (name: string): string => name.replace(/[^\w-]/g, '_').replace(/^(?![a-zA-Z_])/, '_');
const repairKey = (key: string): string => key.replace(/[^\w.-]/g, '_') || '_';

const renamed = (fields: Fields, keys: Aliases): Params =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [keys.get(key) ?? key, value]));

function withKeys(schema: Fields, keys: Aliases): Fields {
  if (keys.size === 0) return schema;
  const required = listOf(schema.required).map((key) => keys.get(String(key)) ?? key);
  return { ...schema, properties: renamed(fieldsOf(schema.properties), keys), required };
}

/** A request's tools as a provider is told of them, and the way between their names there and their real ones. */
export class Offer {
  readonly tools: LanguageModelV3FunctionTool[];
  private readonly names: Aliases;
  private readonly realNames: Aliases;
  /** By a tool's real name: its arguments that go by another key. */
  private readonly keys = new Map<string, Aliases>();

  constructor(
    specs: readonly ToolSpec[],
    private readonly model: ModelName,
  ) {
    this.names = aliasesFor(
      specs.map(({ name }) => name),
      repairName,
    );
    this.realNames = reversed(this.names);
    this.tools = specs.map(({ name, description, parameters }) => {
      const schema = portableSchema(objectRoot(parameters), parameters);
      const keys = aliasesFor(Object.keys(fieldsOf(schema.properties)), repairKey);
      if (keys.size > 0) this.keys.set(name, keys);
      const told = wellFormed({ description, inputSchema: withKeys(schema, keys) });
      return { type: 'function', name: this.nameOf(name), ...told };
    });
  }

  /** The history also holds tools that are no longer offered, and names that a model made up. */
  nameOf(name: string): string {
    return this.names.get(name) ?? aliasesFor([name], repairName).get(name) ?? name;
  }

  argumentsOf(name: string, params: unknown): Params {
    const keys = this.keys.get(name);
    return keys ? renamed(fieldsOf(params), keys) : fieldsOf(params);
  }

  /** A call as the agent knows it. What is not in the map, or is not exact JSON, is left for the agent to judge. */
  real(given: string, input: string): { name: string; arguments: Params | string } {
    const name = this.realNames.get(given) ?? given;
    const keys = this.keys.get(name);
    const params = keys && parsed(input);
    const text =
      keys && isFields(params) && !roundedIn(input) ? JSON.stringify(renamed(params, reversed(keys))) : input;
    return { name, arguments: argumentsAsSent(text, this.model, true) };
  }
}
