// What Mastra reads of a guarded tool before it calls `execute`.
import { fieldsOf } from '../../messages/json.js';
import { isSchema, type Schema } from '../../messages/schema.js';
import type { Shape } from '../../messages/sdk-tool.js';
import { open, type Guards } from '../context.js';
import { inputFrom, paramsOf } from '../conversation.js';

export const MASTRA_TOOL = Symbol.for('mastra.core.tool.Tool');

/** A tool's own question is about the values that it would get, and Mastra has only their placeholders. */
export function askedInClear(guards: Guards, toolName: string, asks: unknown): unknown {
  if (typeof asks !== 'function') return asks;
  return async (input: unknown, ...rest: unknown[]): Promise<unknown> => {
    const guard = open(guards);
    // That reads the session's state, which nothing has yet in a resumed run.
    await guard.maskInput([]);
    const verdict = guard.restore({ toolName, params: paramsOf(input) });
    guard.end();
    const real = verdict.action === 'allow' ? inputFrom(verdict.params, input) : input;
    return (asks as (...given: unknown[]) => unknown)(real, ...rest);
  };
}

function alsoTaking(given: unknown, takes: (value: unknown) => boolean): unknown {
  if (!isSchema(given)) return given;
  const { jsonSchema, validate } = given['~standard'];
  const standard = { version: 1, vendor: 'turnstream', jsonSchema };
  return {
    '~standard': { ...standard, validate: (value) => (takes(value) ? { value } : validate(value)) },
  } satisfies Schema;
}

export function forMastra(guards: Guards, name: string, tool: Shape): object {
  const inClear = (asks: unknown): unknown => askedInClear(guards, name, asks);
  // Mastra takes a tool with this mark for one of its own, and reads its `requireApproval` in place of `needsApproval`.
  if (!(MASTRA_TOOL in tool))
    return { [MASTRA_TOOL]: true, ...(tool.needsApproval && { requireApproval: inClear(tool.needsApproval) }) };
  const { requireApproval, needsApprovalFn, resumeSchema, suspendSchema } = fieldsOf(tool);
  return {
    requireApproval: inClear(requireApproval),
    needsApprovalFn: inClear(needsApprovalFn),
    // A guard's question is a suspension too. The tool still checks its own against both schemas.
    suspendSchema: alsoTaking(suspendSchema, () => true),
    resumeSchema: alsoTaking(resumeSchema, (answer) => typeof fieldsOf(answer).approved === 'boolean'),
  };
}
