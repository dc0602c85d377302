import { throwError, type ObservableInput } from 'rxjs';
import * as z from 'zod';
import { attempt } from '../errors/errors.js';
import type { Params } from '../messages/messages.js';
import type { Chunk, Model, ModelRequest } from '../messages/model.js';
import { checked } from '../messages/options.js';
import { roundedAmong } from '../messages/rounded.js';
import type { Usage } from '../messages/usage.js';

/** One answer, spelled out. */
export interface ScriptedReply {
  /** A list is streamed a chunk at a time. */
  readonly text?: string | readonly string[];
  readonly thinking?: string;
  readonly toolCalls?: readonly { readonly name: string; readonly arguments?: Params; readonly id?: string }[];
  readonly usage?: Partial<Usage>;
}

/** Text, a spelled-out answer, an error to fail with, or raw chunks such as a marble. */
export type ScriptedAnswer = string | ScriptedReply | Error | ObservableInput<Chunk>;

/** An answer, or a function that gives one when the model is called. */
export type ScriptStep = ScriptedAnswer | ((...call: Parameters<Model>) => ScriptedAnswer);

export interface ScriptedModel extends Model {
  /** What it was asked, in order. */
  readonly requests: readonly ModelRequest[];
}

/** In an object, a number such as `1 / 3` would pass for one that a parser has rounded. */
const asWritten = (params: Params): Params | string =>
  attempt(() => roundedAmong(params)) ? JSON.stringify(params) : params;

const count = z.number().optional();
const reply = z.strictObject({
  text: z.union([z.string(), z.array(z.string())], 'Give text, or a list of its pieces').optional(),
  thinking: z.string().optional(),
  // Their values are left alone, since a test may want a model that gets them wrong.
  toolCalls: z
    .array(z.strictObject({ name: z.string(), arguments: z.unknown().optional(), id: z.unknown().optional() }))
    .optional(),
  usage: z
    .strictObject({ input: count, output: count, cacheRead: count, cacheWrite: count, total: count, costUsd: count })
    .optional(),
});

const isReply = (step: unknown): step is ScriptedReply =>
  Object.getPrototypeOf(Object(step)) === Object.prototype && !(Symbol.asyncIterator in Object(step));

/** A misspelt `toolCalls` would be an empty answer, and a test of a guard would pass with no call to stop. */
function checkStep(step: unknown, at: number): void {
  if (isReply(step)) checked(`Step ${at + 1} of scriptedModel is wrong`, reply, step);
}

/**
 * A model that gives one step of its script per call, synchronously, and fails when the script runs out. A step with a
 * misspelt field is refused.
 *
 * @example
 * const model = scriptedModel([{ toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }] }, 'It is raining.']);
 */
export function scriptedModel(script: readonly ScriptStep[]): ScriptedModel {
  checked('The script of scriptedModel is wrong', z.array(z.unknown()), script).forEach(checkStep);
  const requests: ModelRequest[] = [];
  let calls = 0;

  const chunksOf = ({ text = [], thinking, toolCalls = [], usage }: ScriptedReply): Chunk[] => [
    ...(thinking === undefined ? [] : [{ type: 'thinking', text: thinking } as const]),
    ...[text].flat().map((piece) => ({ type: 'text', text: piece }) as const),
    ...toolCalls.map(
      ({ arguments: params = {}, ...call }) =>
        ({ type: 'toolCall', id: `call_${++calls}`, ...call, arguments: asWritten(params) }) as const,
    ),
    { type: 'finish', stopReason: toolCalls.length > 0 ? 'toolUse' : 'stop', usage },
  ];

  const model: Model = (request, options) => {
    const step = script[requests.push(request) - 1];
    if (step === undefined) {
      throw new Error(
        `The scripted model was called ${requests.length} times, but its script has ${script.length} steps`,
      );
    }
    const given = typeof step === 'function' ? step(request, options) : step;
    if (typeof given === 'string') return chunksOf({ text: given });
    if (given instanceof Error) return throwError(() => given);
    if (given !== step) checkStep(given, requests.length - 1);
    return isReply(given) ? chunksOf(given) : given;
  };
  return Object.assign(model, { requests });
}
