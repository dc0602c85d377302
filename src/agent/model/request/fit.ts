// Choosing how little to leave out of a history that is too large for the model, or that a provider has refused.
import { alike } from '../../../hooks/trace.js';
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

interface Step {
  readonly trim: Trim;
  /** For the log. */
  readonly what: string;
}

type Steps = (history: readonly AgentMessage[]) => Iterable<Step>;

const OPAQUE: Step = { trim: { opaque: true }, what: 'its thinking and media' };
const UNFINISHED: Step = { trim: { unfinished: true }, what: 'the turns that got no reply' };

/** The provider has taken the older text before, so only what is newer than its last answer's request is suspect. */
export const afterRefusal: Steps = () => [
  { trim: { newMedia: true }, what: 'its newest media' },
  OPAQUE,
  UNFINISHED,
  { trim: { lastReply: true }, what: 'the last reply' },
];

/** For a history that no compaction has made small enough. */
export const afterOverflow: Steps = function* ({ length }) {
  yield OPAQUE;
  yield UNFINISHED;
  for (let newest = length >> 1; newest > 0; newest >>= 1) yield { trim: { newest }, what: 'its oldest turns' };
};

/** The first step that changes what is sent, added to the trim so far. */
export function nextStep(history: readonly AgentMessage[], soFar: Trim, steps: Iterable<Step>): Step | undefined {
  const sent = trimmed(history, soFar);
  for (const { trim: more, what } of steps) {
    if ((more.newest ?? 0) >= (soFar.newest ?? Infinity)) continue;
    const trim = { ...soFar, ...more };
    const changes = trimmed(history, trim).some((message, at) => message !== sent[at] && !alike(message, sent[at]));
    if (changes) return { trim, what };
  }
  return undefined;
}
