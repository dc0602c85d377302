import type { ObservableInput } from 'rxjs';
import type { ModelMessage, Params, ProviderMetadata, StopReason } from './messages.js';
import type { JsonSchema } from './schema.js';
import type { ToolSpec } from './tool.js';
import type { Usage } from './usage.js';

/** How one turn's answers are to be made. */
export interface Settings {
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  /** `required` and a named tool hold until the turn has made a call, or it could never end. */
  readonly toolChoice?: 'auto' | 'none' | 'required' | { readonly type: 'tool'; readonly toolName: string };
  /**
   * How hard to think. Up to Claude 4.5 and Gemini 2.5 it becomes a budget of tokens, and later ones get the nearest
   * level. Other providers get it as `reasoningEffort`.
   */
  readonly reasoning?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh';
  /** By provider, as the AI SDK has them. */
  readonly providerOptions?: ProviderMetadata;
}

export interface ModelRequest {
  readonly provider: string;
  readonly model: string;
  readonly systemPrompt: string;
  /**
   * The user and the model take turns, and each tool call is followed by its result. A short filler stands between two
   * messages that may not be neighbours, as after a compaction.
   */
  readonly messages: readonly ModelMessage[];
  readonly tools: readonly ToolSpec[];
  readonly settings?: Settings;
  /** The final answer has to be JSON that fits this schema. */
  readonly responseFormat?: { readonly type: 'json'; readonly schema: JsonSchema };
}

/** Text and thinking chunks that follow each other form one block. One with `providerMetadata` ends its block. */
export type Chunk = { readonly providerMetadata?: ProviderMetadata } & (
  | { readonly type: 'text' | 'thinking'; readonly text: string }
  /**
   * `arguments` are best left as JSON text. If it does not parse, the model is told so. In an object, a number of over
   * 15 digits may have been rounded, so the call is refused unless that is a safe integer.
   */
  | { readonly type: 'toolCall'; readonly id: string; readonly name: string; readonly arguments: Params | string }
  /** `usage.input` leaves out cached tokens. */
  | { readonly type: 'finish'; readonly stopReason: StopReason; readonly usage?: Partial<Usage> }
);

export interface ModelName {
  readonly provider: string;
  readonly model: string;
}

/** What is known of a model before it is called. */
export interface ModelInfo extends ModelName {
  /** Its window. It is used where it is smaller than the default of `limits.contextTokens`, and that is not set. */
  readonly contextTokens?: number;
  /** Who serves it, such as `anthropic`, whatever `provider` is called here. */
  readonly vendor?: string;
}

export interface ModelOptions {
  readonly signal: AbortSignal;
  /** `limits.replyChars`. If you gather what you do not emit yet, such as a call's arguments, throw once it is longer. */
  readonly replyChars?: number;
  /** No person waits for it, so under a rate limit it lets other calls go first. */
  readonly background?: boolean;
  /** How long it may wait for a rate limit. After that it should fail. */
  readonly patienceMs?: number;
  /** Logs a warning, once per agent. */
  readonly warn?: (warning: string) => void;
}

/**
 * Called once per step. Give an observable, an async iterable or an array; a stream that ends without `finish` has
 * failed. An error's `code` says what the agent should try next: see `ModelErrorCode`.
 */
export interface Model {
  (request: ModelRequest, options: ModelOptions): ObservableInput<Chunk>;
  /** Tells which model a request with these names reaches. They are `default` if the agent names none. */
  readonly describe?: (name: ModelName) => ModelInfo | undefined;
}

/**
 * A `status` of 400, 413 or 422, or a message that speaks of the context window, counts as one of these. Any other
 * error is taken to mean that the model is down, and a fallback may answer.
 */
export type ModelErrorCode =
  /** The request is too large. The agent compacts or cuts it, and tries again. */
  | 'context_overflow'
  /** Something in the request was refused. The agent leaves out what it can, and tries once more. */
  | 'request_refused';
