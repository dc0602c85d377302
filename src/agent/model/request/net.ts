// What to leave out of a request that a provider has refused, from the least loss to the most.
import { alike } from '../../../hooks/trace.js';
import type { AgentMessage } from '../../../messages/messages.js';
import { trimmed, type Trim } from './trim.js';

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
