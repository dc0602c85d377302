// A turn whose reply has to be JSON that fits a schema.
import { of, type Observable } from 'rxjs';
import { frozenCopy } from '../../hooks/copy.js';
import { canonicalJson, jsonIn } from '../../messages/json-text.js';
import { textOf, toolCallsOf, type AssistantMessage } from '../../messages/messages.js';
import { parseWith, type Schema } from '../../messages/schema.js';
import { withCode } from '../../guard/turn/outcome.js';
import type { Setup } from './setup.js';

/** `canonicalJson` for the text of a final answer. */
export function withCanonicalJson(answer: AssistantMessage): AssistantMessage {
  const text = textOf(answer);
  if (toolCallsOf(answer).length > 0 || canonicalJson(text) === text) return answer;
  const content = [
    ...answer.content.filter(({ type }) => type !== 'text'),
    { type: 'text', text: canonicalJson(text) } as const,
  ];
  return Object.freeze({ ...answer, content: frozenCopy(content) });
}

/** Cold: emits what the schema makes of the text, or what is wrong with it. */
export function parseOutput(
  { limits }: Setup,
  schema: Schema,
  text = '',
): Observable<{ value: unknown; problem?: string }> {
  const json = jsonIn(text);
  if (!json) return of({ value: undefined, problem: 'it is not valid JSON' });
  return parseWith(schema, json.value, {
    who: 'The output schema',
    timeoutMs: limits.toolMs,
    setting: 'limits.toolMs',
  });
}

export const invalidOutput = (problem: string): Error =>
  withCode('invalid_output', new Error(`The reply does not fit the output schema: ${problem}`));
