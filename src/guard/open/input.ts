// Another host stores a user's message before any guard is asked. So it is given a masked one, and the gate the real one.
import { frozenCopy } from '../../hooks/copy.js';
import type { Registry } from '../../hooks/registry.js';
import { alike } from '../../hooks/trace.js';
import type { HookContext } from '../../messages/context.js';
import { mapText, textOf, type AgentMessage, type UserMessage } from '../../messages/messages.js';
import type { Scope } from '../turn/scope.js';

export function maskedInput({ states }: Registry, message: UserMessage, ctx: HookContext): UserMessage {
  const masked = [...states.maskers].reduce((soFar, masker) => masker.maskInput(soFar, ctx), message);
  return alike(masked, message) ? message : masked;
}

/** With the values that `maskInput` took out of this sender's messages. */
export const asSent = ({ services, ctx }: Scope, text: string): string =>
  [...services.registry.states.maskers].reduceRight((soFar, masker) => masker.unmaskInput(soFar, ctx), text);

export function allAsSent(scope: Scope, history: readonly AgentMessage[]): readonly AgentMessage[] {
  const isMasked = (one: AgentMessage): boolean => one.role === 'user' && asSent(scope, textOf(one)) !== textOf(one);
  if (!history.some(isMasked)) return history;
  return frozenCopy(history.map((one) => (isMasked(one) ? mapText(one, (text) => asSent(scope, text)) : one)));
}
