import { noop } from 'rxjs';
import { isThenable } from '../async/wait.js';
import type { ModelName } from '../messages/model.js';
import type { LanguageModel, ResolveModel } from './options.js';

const DEFAULT = 'default';

/** `anthropic`, for the SDK's `anthropic.messages`. */
export const makerOf = ({ provider }: LanguageModel): string => provider.split('.')[0] ?? provider;

function checked(model: LanguageModel): LanguageModel {
  const { specificationVersion: version } = Object(model) as { specificationVersion?: string };
  if (version === 'v3' || version === 'v4') return model;
  // Nobody will wait for it, and its rejection would end the process.
  if (isThenable(model)) model.then(undefined, noop);
  const given = isThenable(model) ? 'a promise' : (version ?? typeof model);
  throw new TypeError(
    `fromLanguageModel takes an AI SDK model of specification v3 or v4, such as anthropic('claude-sonnet-4-5'), not ${given}`,
  );
}

/** One model answers to `default` and to its own names. */
function only(single: LanguageModel): ResolveModel {
  const providers = [DEFAULT, single.provider, makerOf(single)];
  return ({ provider, model }) => {
    if (providers.includes(provider) && [DEFAULT, single.modelId].includes(model)) return single;
    throw new Error(
      `There is no model ${provider}/${model}, only ${single.provider}/${single.modelId}. To switch models, give fromLanguageModel a function`,
    );
  };
}

export interface Found {
  readonly model: LanguageModel;
  /** The names that were asked for, with the real ones in place of `default`. */
  readonly name: ModelName;
}

/** Finds the model that a request names, or throws. */
export function finder(source: LanguageModel | ResolveModel): (name: ModelName) => Found {
  const resolve = typeof source === 'function' ? source : only(checked(source));
  return ({ provider, model: id }) => {
    const model = resolve({ provider, model: id });
    if (!model) throw new Error(`There is no model ${provider}/${id}`);
    checked(model);
    const name = {
      provider: provider === DEFAULT ? makerOf(model) : provider,
      model: id === DEFAULT ? model.modelId : id,
    };
    return { model, name };
  };
}
