import type * as Core from '@discordjs/core';
import type { REST } from '@discordjs/rest';
import type * as Ws from '@discordjs/ws';
import type { BotConfig } from '../../channels/config.js';
import { KeyRefusal, isTransientStatus, Refusal } from '../../channels/refusal.js';
import { explainAbsence, unreachable } from '../peers.js';

const absent = explainAbsence('Discord', '@discordjs/core@2 @discordjs/rest@2 @discordjs/ws@2');

/** The library waits out a shorter rate limit by itself. A longer one would outlast the call's deadline. */
const LONGEST_WAIT_MS = 5000;

export interface Client {
  readonly core: typeof Core;
  readonly ws: typeof Ws;
  readonly rest: REST;
  readonly api: Core.API;
  readonly token: string;
  /** Throws the library's error as one of ours. */
  readonly refuse: (error: unknown) => never;
}

export async function clientOf({ token, apiUrl }: BotConfig): Promise<Client> {
  const core = await import('@discordjs/core').catch(absent);
  const { REST, RateLimitError, DiscordAPIError, HTTPError } = await import('@discordjs/rest').catch(absent);
  const ws = await import('@discordjs/ws').catch(absent);
  const rest = new REST({
    ...(apiUrl && { api: apiUrl.replace(/\/+$/, '') }),
    retries: 0,
    rejectOnRateLimit: ({ retryAfter }) => retryAfter > LONGEST_WAIT_MS,
  }).setToken(token);
  const api = new core.API(rest);

  function refuse(error: unknown): never {
    if (error instanceof RateLimitError) throw new Refusal('Discord answered 429', true, error.retryAfter);
    if (!(error instanceof DiscordAPIError || error instanceof HTTPError)) throw unreachable('Discord', error);
    const { status, message } = error;
    // A rate limit, though its status is not 429.
    if ('code' in error && error.code === core.RESTJSONErrorCodes.OpeningDirectMessagesTooFast)
      throw new Refusal(`Discord answered ${status}: ${message}`, true);
    if (status !== 401) throw new Refusal(`Discord answered ${status}: ${message}`, isTransientStatus(status));
    // The library has forgotten the token, and would make no further call.
    rest.setToken(token);
    throw new KeyRefusal(`Discord refused the token (${message})`);
  }

  return { core, ws, rest, api, token, refuse };
}
