// What a model's error means. `fromLanguageModel` sets a code. For a model that sets none, a status or its words decide.
import { messageOf } from '../../errors/errors.js';
import type { ModelErrorCode } from '../../messages/model.js';

const OVERFLOW = /context[ _](length|window|size)|prompt is too long|too many (input )?tokens|maximum context/i;

const BY_STATUS: Readonly<Record<number, ModelErrorCode>> = {
  400: 'request_refused',
  413: 'context_overflow',
  422: 'request_refused',
};

/** Undefined for a model that is down. */
export function errorCodeOf(error: unknown): ModelErrorCode | undefined {
  const { code, name, status, statusCode = status } = Object(error) as Record<string, unknown>;
  if (code === 'context_overflow' || code === 'request_refused') return code;
  if (name === 'ModelError' || statusCode === 429) return undefined;
  return OVERFLOW.test(messageOf(error)) ? 'context_overflow' : BY_STATUS[Number(statusCode)];
}

const NETWORK = /^(ECONN\w+|ETIMEDOUT|EPIPE|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_\w+)$/;
/** A key that is refused, or has no credit, is put right without a change to the request. */
const PASSING_STATUS = [401, 402, 403, 408, 429];

/** Whether the same request may well be answered later. */
export function mayPass(error: unknown, depth = 5): boolean {
  if (!error || depth === 0) return false;
  const {
    name,
    code,
    passing,
    ofAccount,
    isRetryable,
    cause,
    status,
    statusCode = status,
  } = error as Record<string, unknown>;
  if ([passing, ofAccount, isRetryable].includes(true) || name === 'TimeoutError') return true;
  if (PASSING_STATUS.includes(Number(statusCode)) || Number(statusCode) >= 500) return true;
  return NETWORK.test(String(code)) || mayPass(cause, depth - 1);
}
