import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamResult,
} from '@ai-sdk/provider';
import { defer, lastValueFrom, mergeMap, Subscription, toArray } from 'rxjs';
import { OUTBOUND_POINTS } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { makerOf } from '../../models/models.js';
import type { LanguageModel } from '../../models/options.js';
import { checkGuards, guardOnce, ONE_USER, type GuardContext } from '../context.js';
import { partsIn } from '../streams.js';
import { HOST, withModel } from './marks.js';
import { partsOf, wholeOf, type Part } from './parts.js';
import { guardedStep, type Step } from './step.js';

/** A language model of the same specification as the one that was given. */
export type GuardedModel<Given> = Given extends unknown
  ? Pick<
      Given,
      keyof Given & ('specificationVersion' | 'provider' | 'modelId' | 'supportedUrls' | 'doGenerate' | 'doStream')
    >
  : never;

type Base = Omit<Step, 'streams' | 'call'>;
type Envelope = Pick<LanguageModelV3GenerateResult, 'request' | 'response'>;

/** The bodies hold the raw answer, and the reasoning that was withheld. */
const withoutBodies = ({ response }: Envelope): Envelope => ({
  request: undefined,
  response: response && { ...response, body: undefined },
});

/** Version 7 would parse `structuredOutputText` in place of the text, so it becomes the text that the guards see. */
function guardable(
  given: LanguageModelV3GenerateResult & { structuredOutputText?: string },
): LanguageModelV3GenerateResult {
  const { structuredOutputText: text, ...result } = { ...given, ...withoutBodies(given) };
  if (text === undefined) return result;
  return { ...result, content: [...result.content.filter(({ type }) => type !== 'text'), { type: 'text', text }] };
}

async function generate(model: LanguageModelV3, base: Base): Promise<LanguageModelV3GenerateResult> {
  let result: Partial<LanguageModelV3GenerateResult> = {};
  const call: Step['call'] = (options, guard) =>
    defer(() => model.doGenerate(options)).pipe(
      mergeMap((given) => partsOf((result = guard.hasHandlers(...OUTBOUND_POINTS) ? guardable(given) : given))),
    );
  const parts = await lastValueFrom(guardedStep({ ...base, streams: false, call }).pipe(toArray()));
  return { warnings: [], ...result, ...wholeOf(parts) };
}

/** Settles only once the provider has answered, since the SDK retries a rejection and not a stream that fails. */
const stream = (model: LanguageModelV3, base: Base): Promise<LanguageModelV3StreamResult> =>
  new Promise((resolve, reject) => {
    const reading = new Subscription();
    let controller!: ReadableStreamDefaultController<Part>;
    const parts = new ReadableStream<Part>({
      start: (own) => void (controller = own),
      cancel: () => reading.unsubscribe(),
    });
    const call: Step['call'] = (options, guard) =>
      defer(() => model.doStream(options)).pipe(
        mergeMap((given) => {
          resolve({ ...given, ...(guard.hasHandlers(...OUTBOUND_POINTS) && withoutBodies(given)), stream: parts });
          return partsIn(given.stream);
        }),
      );
    reading.add(
      guardedStep({ ...base, streams: true, call }).subscribe({
        next: (part) => controller.enqueue(part),
        error(error: Error) {
          reject(error);
          controller.error(error);
        },
        complete() {
          // The gate may have kept the provider from being asked.
          resolve({ stream: parts });
          controller.close();
        },
      }),
    );
  });

/**
 * Puts the prompt points, the gate, the outbound guards and the usage points around a model of the AI SDK, 6 or 7.
 *
 * After a veto, `rawFinishReason` is the outcome's code. Under an outbound handler, raw chunks and the bodies of the request and
 * the response are left out, as is the metadata of text that a guard changed, and sources come after the text.
 * Until its turn has ended, a request with the same `ctx` object that repeats or continues it is part of it, as a retry is.
 * A user message that the gate has not been shown always starts a new turn.
 *
 * If the last attempt fails with an error that could be retried, the turn ends late: see `guardActivity`. Reasoning
 * that is kept from the reader is given back to the provider at the next step.
 *
 * @example
 * streamText({ model: guardModel(hooks, model, ctx), tools: guardTools(hooks, tools, ctx), prompt });
 */
export function guardModel<Given extends LanguageModel, Own>(
  hooks: Hooks<Own>,
  given: Given,
  ctx: GuardContext = ONE_USER,
): GuardedModel<Given> {
  const { specificationVersion } = Object(given) as { specificationVersion?: string };
  if (specificationVersion !== 'v3' && specificationVersion !== 'v4') {
    throw new TypeError(
      `guardModel takes an AI SDK model of specification v3 or v4, such as anthropic('claude-sonnet-4-5') or gateway('openai/gpt-5'), not ${specificationVersion ?? typeof given}`,
    );
  }
  const model = given as LanguageModel as LanguageModelV3;
  const base = { hooks: hooks as Hooks, ctx, host: HOST, name: { provider: makerOf(given), model: given.modelId } };
  checkGuards('guardModel', base);
  withModel.add(hooks);
  const doStream = (options: LanguageModelV3CallOptions): unknown => stream(model, { ...base, options });
  guardOnce(hooks, `The model ${model.modelId}`, (model as { doStream: object }).doStream, doStream);
  return {
    specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    get supportedUrls() {
      return model.supportedUrls;
    },
    doGenerate: (options: LanguageModelV3CallOptions) => generate(model, { ...base, options }),
    doStream,
  } as unknown as GuardedModel<Given>;
}
