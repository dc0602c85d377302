import type { LanguageModelV3 } from '@ai-sdk/provider';
import { catchError, Observable, throwError } from 'rxjs';
import { ReplyTooLarge } from '../messages/reply-size.js';
import { DEFAULT_LIMITS } from '../messages/limits.js';
import type { Chunk, Model, ModelInfo, ModelName, ModelOptions, ModelRequest } from '../messages/model.js';
import { readStream } from './answer/chunks.js';
import { ModelError } from './answer/failure.js';
import { demandIn, type Demand } from './demands.js';
import { finder, makerOf, type Found } from './models.js';
import { optionsFrom } from './options.js';
import { Pace } from './pace.js';
import { Outlet } from './pings.js';
import { sellerNamed, windowOf } from './prices.js';
import { settingsFor, speaksResponses } from './request/settings.js';
import { MOST_TOOLS, translate } from './request/translate.js';
import { withRetries } from './retries.js';
import type { LanguageModel, LanguageModelOptions, ResolveModel } from './options.js';

/** What calls to one model have shown. */
interface Learnt {
  readonly demands: Set<Demand>;
  readonly pace: Pace;
}

const sellerOf = (model: LanguageModel, { pricedAs }: LanguageModelOptions): string | undefined =>
  pricedAs === false ? undefined : (pricedAs ?? sellerNamed(makerOf(model)));

/**
 * One call, with its retries. `demands` grows by what the server turns out to want. Only how it ends comes through
 * the pipe, so that the hundreds of chunks need not pass operators that are there for errors.
 */
function ask(
  { model, name }: Found,
  request: ModelRequest,
  call: ModelOptions,
  options: LanguageModelOptions,
  { demands, pace }: Learnt,
  outlet: Outlet,
): Observable<never> {
  const label = `${request.provider === 'default' ? model.provider : request.provider}/${model.modelId}`;
  const warn = (warning: string): void => call.warn?.(`${label}: ${warning}`);
  const met = new Set(demands);
  if (met.has('fewerTools') && request.tools.length > MOST_TOOLS) {
    warn(
      `It takes at most ${MOST_TOOLS} tools, so only the first ${MOST_TOOLS} of ${request.tools.length} are offered`,
    );
  }
  if (met.has('noCaching')) warn('It refuses prompt caching, which is therefore off');
  const translation = translate({ ...request, ...name }, model, met);
  const settings = {
    ...settingsFor(model, options.settings, request, met),
    ...translation.call,
    abortSignal: call.signal,
  };
  const sale = { seller: sellerOf(model, options), model: model.modelId };
  const reading = { ...translation, responses: speaksResponses(model), replyChars: outlet.replyChars, warn, sale };
  // What is read of a V4 stream has the shape that it has in V3.
  const try$ = readStream(() => (model as LanguageModelV3).doStream(settings), reading, outlet).pipe(
    catchError((error: unknown) =>
      throwError(() => (error instanceof ReplyTooLarge ? error : new ModelError(label, error))),
    ),
  );
  return withRetries(try$, { ...options, label, call, pace, outlet, warn }).pipe(
    catchError((error: unknown) => {
      const demand = demandIn(error);
      if (!demand || met.has(demand) || outlet.heard) return throwError(() => error);
      return ask({ model, name }, request, call, options, { demands: demands.add(demand), pace }, outlet);
    }),
  );
}

/**
 * Makes a model from one AI SDK model, or from a function that gives one for each request's `provider` and `model`.
 * One model answers to `default` and to its own names, which events and the transcript carry. A request for a model
 * that it does not have fails, by name. The function is also asked for windows, so keep it cheap and free of effects.
 * Sources, tools that the provider runs and files that the model makes do not reach the turn. The SDK's warnings, such
 * as for a setting that the model ignores, are each logged once.
 *
 * Each request is put in a form that all providers take:
 * - A tool's name such as `files.read` becomes `files_read`, of at most 64 characters, and a key `ids[]` becomes `ids__`.
 * - A union at a schema's root becomes one object. The rule of a tuple, a mixed enum or an unanchored pattern moves into
 *   the description. The Responses API gets `strict: false`, or it would fill in every optional argument.
 * - Another model's call ids, and repeated ones, become nine letters and digits, the same in every request.
 * - A text file becomes its name and its text in a fence, read by its byte order mark, its `charset` or as UTF-8.
 * - A tool's images and files follow its step's results as a user message. An image gets the type that its bytes have.
 * - Neighbouring user messages are joined, blank text is left out, and half a surrogate pair is replaced.
 * - An `output` schema goes in the system prompt, since some servers ignore the format. It is the format too if its
 *   root is an object and no tool is offered, since under a format some servers let the model call no tool.
 *   OpenAI's strict mode is off, since it would refuse an optional field.
 * - Thinking goes back in the field that it came in, except to Mistral. Anthropic's signed thinking goes back only
 *   while the system prompt, the tools and the earlier messages are what they were. So injected context, a revision
 *   or a compaction leaves it out. Gemini gets its thought signatures, and the Responses API its encrypted reasoning.
 *
 * A few demands are met once a server has refused a request for them, until the process ends: at most 128 tools, a
 * stand-in tool for Bedrock, `reasoning_content` on every answer, and no prompt caching.
 *
 * A stop reason that is not known counts as `length`, with a warning. A call that the provider could not parse is
 * retried, and a 413 is an overflow. A request counts as refused after a 400 or a 422, a 404 or a 500 that blames the
 * history, a file that the SDK cannot send, or a refusal that comes before any text or call.
 *
 * @example
 * createAgent({ model: fromLanguageModel(anthropic('claude-sonnet-4-5')) });
 * createAgent({
 *   provider: 'anthropic',
 *   modelId: 'claude-sonnet-4-5',
 *   model: fromLanguageModel(({ provider, model }) => (provider === 'anthropic' ? anthropic(model) : undefined)),
 * });
 */
export function fromLanguageModel(source: LanguageModel | ResolveModel, given?: LanguageModelOptions): Model {
  const find = finder(source);
  const options = optionsFrom(given);
  const learnt = new Map<string, Learnt>();

  const answer: Model = (request, call) =>
    new Observable<Chunk>((subscriber) => {
      const found = find(request);
      const key = `${found.name.provider}/${found.name.model}`;
      const known = learnt.get(key) ?? { demands: new Set(), pace: new Pace() };
      learnt.set(key, known);
      const outlet = new Outlet(call.signal, subscriber, call.replyChars ?? DEFAULT_LIMITS.replyChars);
      return ask(found, request, call, options, known, outlet).subscribe(subscriber);
    });

  function describe(asked: ModelName): ModelInfo | undefined {
    try {
      const { model, name } = find(asked);
      const seller = sellerOf(model, options);
      // A function is asked by the names that the agent was given, and may know no others.
      return {
        ...(typeof source === 'function' ? asked : name),
        contextTokens: windowOf(seller, model.modelId),
        vendor: seller ?? makerOf(model),
      };
    } catch {
      // The call fails in the same way, and says why.
      return undefined;
    }
  }

  return Object.assign(answer, { describe });
}
