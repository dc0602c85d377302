import type { ModelName } from '../../messages/model.js';

export const DEMO = 'demo';

export function split(name: string): ModelName {
  // A model's own id may hold slashes, as `org/model` does.
  const [provider = '', ...rest] = name.split('/');
  return { provider, model: name === DEMO ? DEMO : rest.join('/') };
}
