// Choosing how little to leave out of a history that is too large for the model.
import type { AgentMessage, AssistantMessage } from '../../../messages/messages.js';
import { tokensIn } from '../../../sessions/tokens.js';
import { NO_TRIM, trimmed, type Trim } from './trim.js';

/** Below this a result says too little to be worth its call. */
const SMALLEST_RESULT_TOKENS = 500;

const estimate = (messages: readonly AgentMessage[]): number =>
  messages.reduce((sum, message) => sum + tokensIn(message), 0);

/** The mildest trim: no single result may take more than a quarter of the room. */
export const oversizedResults = (room: number): Trim => ({
  resultTokens: Math.max(SMALLEST_RESULT_TOKENS, Math.floor(room / 4)),
});

/** Ever harsher trims: oversized results, then old media, then shorter and shorter results. */
function* trimsFor(room: number): Generator<Trim> {
  const mildest = oversizedResults(room);
  yield mildest;
  for (let most = mildest.resultTokens as number; most >= SMALLEST_RESULT_TOKENS; most = Math.floor(most / 2)) {
    yield { resultTokens: most, oldMedia: true };
  }
}

/**
 * The size of the history under a trim. An estimate can be three times off, so it is used only for what the model has
 * not counted: `counted` is its latest answer that has a count.
 */
export function tokensUnder(history: readonly AgentMessage[], trim: Trim, counted?: AssistantMessage): number {
  const size = estimate(trimmed(history, trim));
  if (!counted) return size;
  const known = trimmed(history, NO_TRIM).slice(0, history.lastIndexOf(counted) + 1);
  return size - estimate(known) + counted.usage.totalTokens;
}

/** `trim`, tightened until the history fits `room` or nothing more can go. It is `trim` itself if that saves nothing. */
export function fitted(history: readonly AgentMessage[], trim: Trim, room: number, counted?: AssistantMessage): Trim {
  let best = trim;
  let size = tokensUnder(history, trim, counted);
  for (const harsher of trimsFor(room)) {
    const candidate = { ...trim, ...harsher };
    const smaller = tokensUnder(history, candidate, counted);
    if (smaller < size) [best, size] = [candidate, smaller];
    if (size <= room) break;
  }
  return best;
}
