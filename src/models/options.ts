import * as z from 'zod';
import { callback, checkOptions } from '../messages/options.js';
import { pricedAs } from './prices.js';
import type { LanguageModelOptions } from './types.js';

const fields = z.record(z.string(), z.unknown());

/** The call options of specifications V3 and V4, less those that each request sets. */
const settings = z.strictObject({
  maxOutputTokens: z.int().positive(),
  temperature: z.number(),
  stopSequences: z.array(z.string()),
  topP: z.number(),
  topK: z.number(),
  presencePenalty: z.number(),
  frequencyPenalty: z.number(),
  responseFormat: fields,
  seed: z.int(),
  toolChoice: fields,
  includeRawChunks: z.boolean(),
  headers: z.record(z.string(), z.string().optional()),
  reasoning: z.string(),
  providerOptions: z.record(z.string(), fields),
});

const schema = z
  .strictObject({
    settings: settings.partial(),
    maxRetries: z.custom(
      (given) => given === Infinity || (Number.isInteger(given) && (given as number) >= 0),
      'Give a whole number, 0 or more',
    ),
    pricedAs,
    onRetry: callback(),
  })
  .partial();

export const optionsFrom = (given: unknown): LanguageModelOptions =>
  checkOptions('fromLanguageModel', schema, given) as LanguageModelOptions;
