import * as z from 'zod';
import { suggest } from '../../errors/spelling.js';
import { headerValue, httpHeaders, httpUrl } from '../../http/options.js';
import type { ModelName } from '../../messages/model.js';

export const DEMO = 'demo';

export function split(name: string): ModelName {
  // A model's own id may hold slashes, as `org/model` does.
  const [provider = '', ...rest] = name.split('/');
  return { provider, model: name === DEMO ? DEMO : rest.join('/') };
}

export function problemWithModel(name: string, providers: object = {}): string | undefined {
  const { provider, model } = split(name);
  if (!model) return `Write it as provider/id, such as "local/qwen3", not "${name}"`;
  const known = [...Object.keys(providers), DEMO];
  if (known.includes(provider)) return undefined;
  return `There is no provider "${provider}". ${suggest(provider, known)} Or add it to "providers"`;
}

const baseUrl = httpUrl('http://127.0.0.1:8080/v1');

const common = {
  headers: httpHeaders.optional(),
  /** `openai-compatible` sends it as `max_tokens`. For a model that wants `max_completion_tokens`, use `options`. */
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().min(0).optional(),
  maxRetries: z.int().min(0).optional(),
  /** Whose prices and context windows apply, where the API and the URL do not tell. */
  pricedAs: z.union([z.string().min(1), z.literal(false)]).optional(),
  /** The AI SDK's options for this kind of provider, such as `thinking` or `reasoningEffort`. */
  options: z.record(z.string(), z.json()).optional(),
};

/** `baseUrl` is the maker's own by default. Give it with its version, such as `/v1`. */
const hosted = { baseUrl: baseUrl.optional(), apiKey: headerValue.min(1), ...common };

const APIS = 'Give "openai-compatible", "openai-responses", "anthropic" or "google"';

const provider = z.discriminatedUnion(
  'api',
  [
    z.strictObject({ api: z.literal('openai-compatible'), baseUrl, apiKey: headerValue.optional(), ...common }),
    z.strictObject({ api: z.literal('openai-responses'), ...hosted }),
    z.strictObject({ api: z.literal('anthropic'), ...hosted, cache: z.boolean().optional() }),
    z.strictObject({ api: z.literal('google'), ...hosted }),
  ],
  { error: ({ input }) => (input instanceof Object ? APIS : undefined) },
);

/** If a server's error quotes the `apiKey`, or a key in `headers`, of 8 characters or more, it reads `[apiKey]`. */
export type ProviderConfig = z.infer<typeof provider>;

/** The top-level keys that say which model answers. */
export const modelsConfig = {
  /** `provider/id`. The id may hold further slashes. */
  model: z.string().min(1).optional(),
  fallbacks: z.array(z.string().min(1)).optional(),
  providers: z
    .record(z.string(), provider)
    .refine((providers) => Object.keys(providers).every((name) => name !== 'demo' && /^[\w.-]+$/.test(name)), {
      error: 'Name a provider with letters, digits, dots, dashes or underscores, and not "demo", which is built in',
    })
    .optional(),
};
