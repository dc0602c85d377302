import { calcPrice, findProvider, type PriceCalculation } from '@pydantic/genai-prices';
import * as z from 'zod';
import type { Usage } from '../messages/usage.js';

// The table is the one in the package. It would use the network only after `updatePrices`, which is never called.

/** The AI SDK's names for those that the table calls otherwise. */
const SELLERS = new Map([
  ['amazon-bedrock', 'aws'],
  ['xai', 'x-ai'],
  ['togetherai', 'together'],
  ['vertex', 'google'],
]);

/** Each model call asks twice, and for a name that it lacks the table tries every seller's rules. */
const sells = new Map<string, boolean>();

/** Only by its exact name: the table would take `my-openai-server` for OpenAI. */
export function sellerNamed(name: string): string | undefined {
  const providerId = SELLERS.get(name) ?? name;
  if (!sells.has(providerId)) sells.set(providerId, findProvider({ providerId })?.id === providerId);
  return sells.get(providerId) ? providerId : undefined;
}

/** A misspelt seller would make every call free, and a budget in dollars no budget. */
export const pricedAs = z.custom<string | false>(
  (given) => given === false || (typeof given === 'string' && findProvider({ providerId: given }) !== undefined),
  'Give a seller that @pydantic/genai-prices knows, such as openai or openrouter, or false',
);

export const sellerAt = (providerApiUrl: string): string | undefined => findProvider({ providerApiUrl })?.id;

function lookUp(providerId: string | undefined, model: string, usage: Partial<Usage>): PriceCalculation | undefined {
  // With no seller the table would go by the model's name, and price a local Mistral as the hosted one.
  // OpenAI does not host its open models, so its package is pointed at somebody else.
  if (!providerId || (providerId === 'openai' && model.includes('gpt-oss'))) return undefined;
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = usage;
  const tokens = {
    input_tokens: input + cacheRead + cacheWrite,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
    output_tokens: output,
  };
  try {
    return calcPrice(tokens, model, { providerId }) ?? undefined;
  } catch {
    // Counts that make no sense are no reason to lose the answer.
    return undefined;
  }
}

export const windowOf = (seller: string | undefined, model: string): number | undefined =>
  lookUp(seller, model, {})?.model.context_window;

export const costOf = (seller: string | undefined, model: string, usage: Partial<Usage>): number | undefined =>
  lookUp(seller, model, usage)?.total_price;
