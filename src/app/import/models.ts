import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';
import { reference } from '../../openclaw/import/variables.js';
import { split, type ProviderConfig } from '../config/models.js';

type Api = ProviderConfig['api'];

interface Known {
  readonly api: string;
  readonly baseUrl?: string;
  /** The variable that OpenClaw takes its key from. A local server needs none. */
  readonly key?: string;
}

const chat = (baseUrl: string, key?: string): Known => ({ api: 'openai-completions', baseUrl, key });

/** Providers that OpenClaw's config need not describe, in its own terms. */
const KNOWN = new Map<string, Known>([
  ['anthropic', { api: 'anthropic-messages', key: 'ANTHROPIC_API_KEY' }],
  ['openai', { api: 'openai-responses', key: 'OPENAI_API_KEY' }],
  ['google', { api: 'google-generative-ai', key: 'GEMINI_API_KEY' }],
  ['minimax', { api: 'anthropic-messages', baseUrl: 'https://api.minimax.io/anthropic', key: 'MINIMAX_API_KEY' }],
  ['openrouter', chat('https://openrouter.ai/api/v1', 'OPENROUTER_API_KEY')],
  ['groq', chat('https://api.groq.com/openai/v1', 'GROQ_API_KEY')],
  ['mistral', chat('https://api.mistral.ai/v1', 'MISTRAL_API_KEY')],
  ['xai', chat('https://api.x.ai/v1', 'XAI_API_KEY')],
  ['deepseek', chat('https://api.deepseek.com', 'DEEPSEEK_API_KEY')],
  ['together', chat('https://api.together.xyz/v1', 'TOGETHER_API_KEY')],
  ['cerebras', chat('https://api.cerebras.ai/v1', 'CEREBRAS_API_KEY')],
  ['moonshot', chat('https://api.moonshot.ai/v1', 'MOONSHOT_API_KEY')],
  ['ollama', { api: 'ollama', baseUrl: 'http://127.0.0.1:11434' }],
  ['lmstudio', chat('http://localhost:1234/v1')],
  ['vllm', chat('http://127.0.0.1:8000/v1')],
  ['sglang', chat('http://127.0.0.1:30000/v1')],
]);

/** Our name for each of its APIs, and the end of the URL that its client adds and ours does not. */
const APIS = new Map<string, readonly [api: Api, version?: string]>([
  ['openai-completions', ['openai-compatible']],
  ['openai-responses', ['openai-responses']],
  ['anthropic-messages', ['anthropic', 'v1']],
  ['google-generative-ai', ['google', 'v1beta']],
  ['ollama', ['openai-compatible', 'v1']],
]);

function withVersion(url: string | undefined, version: string | undefined): string | undefined {
  const bare = url?.replace(/\/+$/, '');
  return bare && version && !/\/v\d\w*$/.test(bare) ? `${bare}/${version}` : bare;
}

/** OpenClaw's docs also put the bare name of a variable where a key goes, so such a key is read both ways. */
const orVariable = (key: string | undefined): string | undefined =>
  key?.replace(/^[A-Z][A-Z\d_]*_(KEY|TOKEN)$/, (name) => `\${${name}:-${name}}`);

/** The provider, or why there can be none. `section` is its entry, which a known one need not have. */
function providerFrom(source: Source, name: string, section: Section): ProviderConfig | string {
  const known = KNOWN.get(name);
  if (!known && !section.given) return `turnstream does not know the provider ${name}. Describe it under providers`;
  if (name === 'demo' || !/^[\w.-]+$/.test(name)) return 'A provider cannot have that name in turnstream';
  const theirs =
    section.at('api').text() ?? section.at('models', '0', 'api').text() ?? known?.api ?? 'openai-completions';
  const [api, version] = APIS.get(theirs) ?? [];
  if (!api) return `turnstream does not speak the API ${theirs}`;
  if (['oauth', 'aws-sdk'].includes(section.at('auth').text() ?? ''))
    return 'Only an API key can sign in to a provider';
  const baseUrl = withVersion(section.at('baseUrl').text() ?? known?.baseUrl, version);
  if (!baseUrl && (!known || api === 'openai-compatible')) return `The provider ${name} has no baseUrl`;

  const given = orVariable(source.secret(section.at('apiKey'), known?.key ?? `${name}_API_KEY`));
  const apiKey = given ?? (known?.key ? reference(known.key) : api === 'openai-compatible' ? undefined : 'none');
  const headers = {
    ...(section.at('authHeader').flag() &&
      ['anthropic', 'google'].includes(api) && { authorization: `Bearer ${apiKey}` }),
    ...source.secrets(section.at('headers'), name),
    ...source.secrets(section.at('request', 'headers'), name),
  };
  section.at('models').leave("Any id can be named, so there is no list. Only the main model's context size is kept");
  return { api, baseUrl, apiKey, headers, maxOutputTokens: section.at('maxTokens').count() } as ProviderConfig;
}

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
