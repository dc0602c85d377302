import { LONGEST_SESSION_KEY } from '../../messages/limits.js';
import { HttpError } from '../../http/body.js';
import { newRunId } from '../queue/jobs.js';
import type { WebhooksConfig } from './config.js';

const TOO_LONG = `sessionKey is longer than ${LONGEST_SESSION_KEY} characters`;

/** Which sessions a webhook may reach. */
export class SessionKeys {
  /** Empty admits any key. */
  private readonly prefixes: readonly string[];

  constructor(private readonly config: WebhooksConfig) {
    this.prefixes = config.allowedSessionKeyPrefixes ?? ['hook:'];
    if (config.defaultSessionKey) this.checkLiteral(config.defaultSessionKey);
  }

  private admits(key: string): boolean {
    const folded = key.toLowerCase();
    return this.prefixes.length === 0 || this.prefixes.some((prefix) => folded.startsWith(prefix.toLowerCase()));
  }

  private get rule(): string {
    return `must start with ${this.prefixes.join(' or ')} (hooks.allowedSessionKeyPrefixes)`;
  }

  /** For a key that the operator wrote out, which only a list of their own restricts. */
  checkLiteral(key: string): void {
    if (key.trim() === '') throw new TypeError('sessionKey must not be blank');
    if (key.length > LONGEST_SESSION_KEY) throw new TypeError(TOO_LONG);
    if (this.config.allowedSessionKeyPrefixes && !this.admits(key.trim())) {
      throw new TypeError(`the session key "${key}" ${this.rule}`);
    }
  }

  /** For a key that the sender had a hand in. */
  checkDerived(given: string): string {
    const key = given.trim();
    if (key === '') throw new HttpError(400, 'sessionKey must not be blank');
    if (key.length > LONGEST_SESSION_KEY) throw new HttpError(400, TOO_LONG);
    if (!this.admits(key)) throw new HttpError(400, `sessionKey ${this.rule}`);
    return key;
  }

  /** For a key in the request itself. */
  checkRequested(key: string): string {
    if (this.config.allowRequestSessionKey) return this.checkDerived(key);
    throw new HttpError(400, 'sessionKey is not accepted in a request unless hooks.allowRequestSessionKey is true');
  }

  /** For a turn that names no session. The inbox indexes it too, so it rises with time as a run id does. */
  fallback(): string {
    return this.config.defaultSessionKey ?? `${this.admits('hook:') ? 'hook:' : this.prefixes[0]}${newRunId()}`;
  }
}
