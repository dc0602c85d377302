import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';

/** An AI SDK language model: V3 (`ai` 6) or V4 (`ai` 7). It is structural, so neither package has to be installed. */
export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ readonly stream: ReadableStream<{ readonly type: string }> }>;
}

/** Gives the model that a request names, or undefined if there is none. */
export type ResolveModel = (names: { readonly provider: string; readonly model: string }) => LanguageModel | undefined;

export interface LanguageModelOptions {
  /** Passed to every call, under the AI SDK's own names. */
  readonly settings?: Omit<LanguageModelV3CallOptions, 'prompt' | 'tools' | 'abortSignal'>;
  /** Further attempts after a 429, a 5xx or a dropped connection, while nothing has been emitted. Default 3. */
  readonly maxRetries?: number;
  /**
   * Whose prices and context windows apply, such as `openrouter`, or `false` for nobody's. Default: the AI SDK
   * provider's own name, if the table of prices knows it.
   */
  readonly pricedAs?: string | false;
  /** Called before each wait. The first retry is `attempt` 1. */
  readonly onRetry?: (retry: { readonly error: Error; readonly attempt: number; readonly delayMs: number }) => void;
}
