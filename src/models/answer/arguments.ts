import { isFields, parsed } from '../../messages/json.js';
import type { Params } from '../../messages/messages.js';
import type { ModelName } from '../../messages/model.js';
import { roundedIn } from '../../messages/rounded.js';

/** Its arguments are a protobuf Struct, whose numbers are doubles before they leave Google. */
const NEVER_TEXT = /gemini|google/i;
/** A whole answer has its arguments as an object. */
const TEXT_IN_STREAMS = /claude|anthropic|bedrock/i;

/**
 * A call's arguments, for a chunk. Every library gives them as text, but for some providers that is a parsed object
 * written out again. It would hide that a number has been rounded, so the chunk gets the object.
 */
export function argumentsAsSent(
  text: string,
  { provider = '', model }: Partial<ModelName>,
  streams: boolean,
): Params | string {
  const name = `${provider}/${model}`;
  const wasParsed = NEVER_TEXT.test(name) || (!streams && TEXT_IN_STREAMS.test(name));
  const value = wasParsed && !roundedIn(text) && parsed(text);
  return isFields(value) ? value : text;
}
