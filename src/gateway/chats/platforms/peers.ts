import { Refusal } from '../channels/refusal.js';

/** For the `catch` of a platform's `import`. With a `catch` right there, a bundler does not ask for the package either. */
export const explainAbsence =
  (platform: string, packages: string) =>
  (error: unknown): never => {
    const { code } = Object(error) as { code?: string };
    if (code !== 'ERR_MODULE_NOT_FOUND' && code !== 'MODULE_NOT_FOUND') throw error;
    throw new Refusal(`The library for ${platform} is not installed. Run: npm install ${packages}`, false);
  };

/** Names a network fault by its code alone, since a library's message may hold a URL with the token in it. */
export function unreachable(platform: string, error: unknown): Refusal {
  const { code, cause, name } = Object(error) as { code?: unknown; cause?: { code?: unknown }; name?: string };
  const reason = [code, cause?.code, name].find((word) => typeof word === 'string') ?? 'no answer';
  return new Refusal(`${platform} could not be reached: ${reason}`, true);
}
