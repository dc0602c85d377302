import type { StopReason } from '../../messages/messages.js';
import { BadEnding, cutShort } from './failure.js';
import { BAD_CALL } from './wordings.js';

const WINDOW_FULL = /^(model_context_window_exceeded|model_length)$/;
const BROKEN = /error|abort|cancel|fail|insufficient_system_resource/i;
/** Other servers' words for a normal end, which the SDK does not know. */
const NORMAL = /^(stop|stop_sequence|eos|eos_token|end|end_turn|completed?|finished|tool_calls?|tool_use)$/i;

interface Finish {
  readonly unified: string;
  readonly raw?: string;
  /** It has text or a call. */
  readonly answered: boolean;
  readonly responses: boolean;
}

/** How an answer ended. Only an end that is known to be normal is one; a failure is thrown. */
export function stopReasonOf(finish: Finish, warn: (warning: string) => void): StopReason {
  const { raw, answered, responses } = finish;
  // On Responses a raw reason means "incomplete", which the package overlooks if the answer has a call.
  // Anthropic's package calls a paused answer stopped.
  const incomplete = (responses && raw && finish.unified === 'tool-calls') || raw === 'pause_turn';
  const unified = incomplete ? 'other' : finish.unified;
  const reason = raw ?? unified;
  const ended = `The provider ended the answer with "${reason}"`;
  if (WINDOW_FULL.test(reason)) throw new BadEnding(ended, 'context_overflow');
  if (unified === 'stop' || unified === 'length') return unified;
  if (unified === 'tool-calls') return 'toolUse';
  if (unified === 'content-filter') {
    if (answered) return 'refusal';
    throw new BadEnding(`The provider withheld the answer ("${reason}")`, 'request_refused');
  }
  if (BAD_CALL.test(reason)) throw new BadEnding(ended, 'transient');
  if (unified === 'error' || BROKEN.test(reason)) throw new BadEnding(ended);
  // `interrupted` is V4's word for a stream that was cut.
  if (unified === 'interrupted' || !raw) throw cutShort();
  if (NORMAL.test(raw)) return 'stop';
  if (!answered) throw new BadEnding(ended);
  warn(`An answer ended with "${raw}", which is not known to be a normal end, so it counts as cut short`);
  return 'length';
}
