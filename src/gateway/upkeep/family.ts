import type { Agent } from '../../agent/create-agent.js';
import { textOf, type AgentMessage } from '../../messages/messages.js';
import { sessionsOf } from '../queue/listings.js';

/** The results of other calls are left alone: those are a model's words, which could name any session. */
function* startedIn(messages: readonly AgentMessage[]): Generator<string> {
  let calls: string[] = [];
  for (const message of messages) {
    if (message.role === 'assistant') {
      calls = message.content.flatMap((block) =>
        block.type === 'toolCall' && block.name === 'sessions_spawn' && block.arguments.background ? block.id : [],
      );
    } else if (message.role === 'toolResult' && calls.includes(message.toolCallId)) {
      yield* /"childSessionKey":"(agent:[^"]+:subagent:[^"]+)"/.exec(textOf(message))?.slice(1) ?? [];
    }
  }
}

/** The keys of the sessions that work for this one: its subagents and its isolated runs. */
export async function* childrenOf(agent: Agent, parent: string): AsyncGenerator<string> {
  for await (const { sessionKey } of sessionsOf(agent, { parent })) yield sessionKey;
  // A background subagent whose job has not started has no session yet, and only its parent knows its key.
  yield* startedIn(await agent.history(parent, { full: true }));
}

/** The run that a session would be the isolated one of, and the session that its job is queued in. See `sessionOf`. */
export function isolatedRun(sessionKey: string): { readonly parent: string; readonly runId: string } | undefined {
  const [, parent, runId] = /^(.+):run:([^:]+)$/s.exec(sessionKey) ?? [];
  return parent && runId ? { parent, runId } : undefined;
}
