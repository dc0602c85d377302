import * as z from 'zod';
import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { callback, checkOptions } from '../messages/options.js';
import { pricedAs } from './prices.js';

/** An AI SDK language model: V3 (`ai` 6) or V4 (`ai` 7). It is structural, so neither package has to be installed. */
export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ readonly stream: ReadableStream<{ readonly type: string }> }>;
}

/** Gives the model that a request names, or undefined if there is none. The names are `default` if the agent has none. */
export type ResolveModel = (names: { readonly provider: string; readonly model: string }) => LanguageModel | undefined;

export interface LanguageModelOptions {
  /** Passed to every call, under the AI SDK's own names. */
  readonly settings?: Omit<LanguageModelV3CallOptions, 'prompt' | 'tools' | 'abortSignal'>;
  /** Further attempts after a 429, a 5xx or a dropped connection, while nothing has been emitted. Default 3. */
  readonly maxRetries?: number;
  /**
   * Whose prices and context windows apply, such as `openrouter`, or `false` for nobody's. Default: the AI SDK
   * provider's own name, or the `name` given to `createOpenAICompatible`, if the table of prices knows it.
   */
  readonly pricedAs?: string | false;
  /** Called before each wait. The first retry is `attempt` 1. If it throws, that is only logged. */
  readonly onRetry?: (retry: { readonly error: Error; readonly attempt: number; readonly delayMs: number }) => void;
}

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
