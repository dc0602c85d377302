import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';
import { split, type ProviderConfig } from '../config/models.js';
import { providerFrom } from './providers.js';

/** Turns names of models into ours, and gathers the providers that they need. */
export class Models {
  readonly providers: Record<string, ProviderConfig> = {};
  private readonly described: Section;
  private readonly aliases = new Map<string | undefined, string>();
  private readonly refused = new Map<string, string>();

  constructor(private readonly source: Source) {
    this.described = source.root.at('models', 'providers');
    source.root.at('models', 'mode').text();
    for (const [name] of this.described.members) this.add(name);
    for (const [name, model] of source.root.at('agents', 'defaults', 'models').members) {
      const { value } = model.at('alias');
      if (typeof value === 'string') this.aliases.set(value.toLowerCase(), name);
    }
  }

  /** `provider/id`, if there can be such a provider. */
  named(section: Section): string | undefined {
    const text = section.text();
    if (!text) return undefined;
    const name = this.aliases.get(text.toLowerCase()) ?? this.source.variables.expand(text);
    const { provider, model } = split(name);
    const refusal = model ? this.add(provider) : 'It names no provider. Write it as provider/id';
    return refusal ? section.leave(refusal) : name;
  }

  /** `section` is a name, or `{ primary, fallbacks }`. */
  primary(section: Section): string | undefined {
    return this.named(typeof section.value === 'string' ? section : section.at('primary'));
  }

  /** The same with its fallbacks: those that can be used, in order. */
  chain(section: Section): string[] {
    const all = [this.primary(section), ...section.at('fallbacks').items.map((item) => this.named(item))];
    return all.filter((name) => name !== undefined);
  }

  /** The model's context size, if the config states one. */
  contextTokensOf(name: string): number | undefined {
    const { provider, model } = split(name);
    const listed = this.described.at(provider, 'models').items.find((item) => item.at('id').value === model);
    return listed?.at('contextTokens').count() ?? listed?.at('contextWindow').count();
  }

  /** Gives the reason if it cannot. */
  private add(name: string): string | undefined {
    if (Object.hasOwn(this.providers, name) || this.refused.has(name)) return this.refused.get(name);
    const section = this.described.at(name);
    const provider = providerFrom(this.source, name, section);
    if (typeof provider !== 'string') return void (this.providers[name] = provider);
    section.leave(provider);
    this.refused.set(name, provider);
    return provider;
  }
}
