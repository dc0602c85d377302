// What a route does without an optional method of the agent, its store or the inbox.
import { HttpError } from '../http/body.js';

/** Gives `owner` as one that has these optional methods. Throws an `HttpError` (501) that names one that it lacks. */
export function needs<Owner extends object, Name extends keyof Owner & string>(
  label: 'agent' | 'inbox',
  owner: Owner,
  ...names: readonly Name[]
): Owner & Required<Pick<Owner, Name>> {
  const missing = names.find((name) => typeof owner[name] !== 'function');
  if (missing) throw new HttpError(501, `this needs ${label}.${missing}, which this gateway's ${label} does not have`);
  return owner as Owner & Required<Pick<Owner, Name>>;
}
