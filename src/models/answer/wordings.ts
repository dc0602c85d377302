// Providers share no codes, so their words are all there is to go by.

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

export const OVERFLOW = anyOf(
  /context[ _](length|window|size|limit)|maximum context/, // OpenAI, Mistral, llama.cpp, vLLM and most others
  /(prompt|input) (is )?too long|request_too_large/, // Anthropic, Bedrock, Ollama, z.ai
  /too many (input )?tokens|too many total text bytes/, // Bedrock
  /token count.* exceeds the (maximum|limit)|payload size exceeds the limit/, // Gemini, Copilot
  /reduce the length of the messages/, // Groq
  /maximum (allowed input|prompt) length|prompt exceeds max length/, // OpenRouter, xAI, z.ai
  /exceeded model token limit|range of input length should be/, // Kimi, Qwen
);

/** It speaks of tokens, but waiting helps and compacting does not. */
export const THROTTLED = /please wait|throttl|rate[ _]limit/i;

/** OpenAI and Groq call it a rate limit, but this one request is over the limit for a whole minute. */
export const NEVER_FITS = /request too large for/i;

/** Not "exceeded your current quota", which Gemini also says of a limit that passes in seconds. */
export const OUT_OF_CREDIT = anyOf(
  /insufficient[ _](quota|balance)|billing_(error|hard_limit|not_active)/,
  /credit balance is too low|reached your specified API usage limits/,
  /limit: 0\b|^1308$/, // Gemini, z.ai
);

/** A 400 that no other history would cure. */
export const WRONG_ACCOUNT = anyOf(
  /api[ _]key|location is not supported/,
  /model[ _]not[ _](found|exist)|invalid[ _]model|model_decommissioned/,
);

/** A 404 or a 500 that is caused by something in the history. */
export const HISTORY_AT_FAULT = anyOf(
  /item with id .* not found/, // Responses
  /support image input|image input is not supported|failed to load image/, // OpenRouter, llama.cpp
  /json\.exception\.parse_error|failed to parse tool call arguments|jinja|roles must alternate/, // llama.cpp
);

/** The model wrote a call that its own server could not read. Asking again helps. */
export const BAD_CALL = /tool_use_failed|MALFORMED_FUNCTION_CALL/;

export const CUT = /ended without a finish reason/;
