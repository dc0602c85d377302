import { createHmac, createPublicKey, timingSafeEqual, verify } from 'node:crypto';
import { asyncScheduler } from 'rxjs';
import type { SignatureConfig } from './config.js';

export interface Verifier {
  /** Without this header, the body is not worth reading. */
  readonly header: string;
  verify(body: Uint8Array, headers: Headers): boolean;
}

const TOLERANCE_SECONDS = 300;

function isFresh(timestamp: string | null): timestamp is string {
  return (
    /^\d+$/.test(timestamp ?? '') && Math.abs(asyncScheduler.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS
  );
}

function same(given: string | null, expected: string): boolean {
  const [a, b] = [Buffer.from(given ?? ''), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function hmac(key: string | Buffer, lead: string, body: Uint8Array, encoding: 'hex' | 'base64'): string {
  return createHmac('sha256', key).update(lead).update(body).digest(encoding);
}

function github(secret: string): Verifier {
  const header = 'x-hub-signature-256';
  return { header, verify: (body, headers) => same(headers.get(header), `sha256=${hmac(secret, '', body, 'hex')}`) };
}

function slack(secret: string): Verifier {
  const header = 'x-slack-signature';
  return {
    header,
    verify(body, headers) {
      const timestamp = headers.get('x-slack-request-timestamp');
      return isFresh(timestamp) && same(headers.get(header), `v0=${hmac(secret, `v0:${timestamp}:`, body, 'hex')}`);
    },
  };
}

/** A sender lists several signatures while it changes keys. Each `v1a` costs a pass over the body, hence a limit. */
const MOST_SIGNATURES = 8;

function standardWebhooks(secret: string): Verifier {
  const [, kind, encoded] = /^(?:(whsec|whpk)_)?([A-Za-z0-9+/]{4,}={0,2})$/.exec(secret) ?? [];
  if (!encoded) throw new TypeError('signature.secret must be base64, as in "whsec_..." or "whpk_..."');
  const key = Buffer.from(encoded, 'base64');
  const publicKey =
    kind === 'whpk' &&
    createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x: key.toString('base64url') } });
  const header = 'webhook-signature';
  return {
    header,
    verify(body, headers) {
      const id = headers.get('webhook-id');
      const timestamp = headers.get('webhook-timestamp');
      if (!id || !isFresh(timestamp)) return false;
      const lead = `${id}.${timestamp}.`;
      const given = (headers.get(header) ?? '').split(' ', MOST_SIGNATURES);
      if (!publicKey) {
        const expected = `v1,${hmac(key, lead, body, 'base64')}`;
        return given.some((one) => same(one, expected));
      }
      const signed = Buffer.concat([Buffer.from(lead), body]);
      return given.some(
        (one) => one.startsWith('v1a,') && verify(null, signed, publicKey, Buffer.from(one.slice(4), 'base64')),
      );
    },
  };
}

const SCHEMES = { github, slack, 'standard-webhooks': standardWebhooks };

export const verifierOf = ({ scheme, secret }: SignatureConfig): Verifier => SCHEMES[scheme](secret);
