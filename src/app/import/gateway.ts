import * as z from 'zod';
import { heartbeatConfig } from '../../gateway/config.js';
import type { Config } from '../config/schema.js';
import { destinationFrom, type Channels } from './channels.js';
import type { Source } from '../../openclaw/import/source.js';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /([\d.]+)(ms|[smhd])?/g;

/** Such as `30m` or `1h30m`. A bare number is minutes. */
const duration = z
  .string()
  .regex(/^([\d.]+(ms|[smhd])?)+$/, 'Give a time such as "30m"')
  .transform((text) =>
    [...text.matchAll(DURATION)].reduce((ms, [, count, unit = 'm']) => ms + Number(count) * (UNIT_MS[unit] ?? 0), 0),
  );

export function heartbeatFrom({ root }: Source, channels: Channels): Config['heartbeat'] {
  const section = root.at('agents', 'defaults', 'heartbeat');
  if (!section.given) return undefined;
  const everyMs = section.at('every').given ? section.at('every').take(duration) : 30 * 60_000;
  if (!heartbeatConfig.safeParse({ everyMs: everyMs ?? 0 }).success)
    return section.leave(everyMs === 0 ? 'It is switched off' : 'turnstream cannot use its interval');
  const destination = destinationFrom(channels, [section.at('target'), section.at('accountId'), section.at('to')]);
  // Otherwise its replies would go to the default channel, which nobody asked for.
  if (!destination) return section.leave('Its target is none of the channels that came along');
  return { everyMs, prompt: section.at('prompt').text(), ...destination };
}

export function gatewayFrom(source: Source, hooksToken: string | undefined): Config['gateway'] {
  const gateway = source.root.at('gateway');
  const bind = gateway
    .at('bind')
    .take(z.enum(['loopback', 'lan', 'custom'], 'It listens on loopback, until you set gateway.host'));
  const host = bind === 'lan' ? '0.0.0.0' : bind === 'custom' ? gateway.at('customBindHost').text() : undefined;
  gateway.at('mode').take(z.literal('local'));
  gateway.at('auth', 'mode').take(z.literal('token', 'The operator always needs a token'));
  const token = source.secret(gateway.at('auth', 'token'), 'OPENCLAW_GATEWAY_TOKEN');
  if (token === hooksToken)
    gateway.at('auth', 'token').leave('It is the same as hooks.token. A new one is made at the start');
  return {
    host,
    port: gateway.at('port').take(z.int().min(0).max(65_535)),
    token: token === hooksToken ? undefined : token,
    concurrency: source.root.at('agents', 'defaults', 'maxConcurrent').count(),
  };
}

export function idleResetFrom({ root }: Source): number | undefined {
  const reset = root.at('session', 'reset');
  const mode = reset.at('mode').take(z.enum(['idle', 'none'], 'A session resets only when it has been idle'));
  // Older releases have it one level up.
  const minutes = reset.at('idleMinutes').count() ?? root.at('session', 'idleMinutes').count();
  return minutes && mode !== 'none' ? minutes * 60_000 : undefined;
}
