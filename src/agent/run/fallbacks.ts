import { messageOf } from '../../errors/errors.js';
import type { ModelName } from '../../messages/model.js';
import { errorCodeOf } from '../../guard/turn/fault.js';
import type { Turn } from '../turn/turn.js';
import type { Setup } from './setup.js';

/** `provider/id`, where the id may hold further slashes. */
export function fallbacksFrom(names: readonly string[] = []): readonly ModelName[] {
  return [...new Set(names)].map((name) => {
    const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
    if (provider && model) return { provider, model };
    throw new TypeError(`Write a fallback as provider/id, such as 'openai/gpt-5', not ${JSON.stringify(name)}`);
  });
}

/** The turn on the next model, if its own is down and there is one. */
export function fallBack({ fallbacks, registry }: Setup, turn: Turn, error: unknown): Turn | undefined {
  const own = fallbacks.findIndex(({ provider, model }) => provider === turn.provider && model === turn.model);
  const next = errorCodeOf(error) === undefined ? fallbacks[own + 1] : undefined;
  if (!next) return undefined;
  registry.logger.warn(
    `${turn.provider}/${turn.model} failed, so ${next.provider}/${next.model} takes over: ${messageOf(error)}`,
  );
  return { ...turn, ...next };
}
