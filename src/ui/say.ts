// Taking a client's message: it starts a turn, or is given the one that it has started before.
import { defer, firstValueFrom, of } from 'rxjs';
import { scheduleOf } from '../agent/create-agent.js';
import { chore } from '../agent/scheduling/chore.js';
import type { Exchange } from '../sessions/shown.js';
import type { Chat } from './chat.js';
import type { Drawing } from './drawing.js';
import { startingWith, type Reader } from './feed.js';
import type { Saying } from './input.js';
import type { LiveTurn } from './live-turn.js';
import { meaningOf, originalOf, runIdOf, type Meaning } from './meaning.js';
import { deferredAsk, type End, type ShownOutcome, type Update } from './updates.js';

type Reply = { readonly updates: readonly Update[] } & Omit<End, 'type'>;

/** A session's messages are taken one at a time, or two copies of one would each find that it is new. */
export const say = (chat: Chat, saying: Saying): Promise<Reader> =>
  firstValueFrom(
    chat.turns.arrivals.run(
      chat.key,
      defer(() => take(chat, saying)),
    ),
  );

async function take(chat: Chat, saying: Saying): Promise<Reader> {
  const { turns, key } = chat;
  const runId = await runIdOf(key, saying);
  // Before the store is read, so that a turn which ends meanwhile is found in one or the other.
  const running = turns.runningIn(key);
  const stored = await chat.stored();
  const soFar = { stored, running, unread: turns.unreadIn(key), wasSaidIn: turns.matching(saying) };
  const meaning = meaningOf(saying, runId, soFar);
  switch (meaning.is) {
    case 'running':
      return chat.read(meaning.turn, 0);
    case 'done': {
      const id = meaning.exchange.runId;
      for (const turn of soFar.unread) turn.seen ||= turn.feed.id === id;
      const { updates, ...end } = await wholeReply(chat, stored, meaning.exchange);
      return startingWith([...updates, { type: 'end', ...end }], { id });
    }
    case 'early':
      // Last first, or each abort would start the one queued behind it.
      await Promise.all(meaning.stop.toReversed().map((turn) => turn.stop()));
      return take(chat, saying);
    case 'new':
      return start(chat, saying, runId ?? chat.setup.newId(), meaning);
  }
}

function start(chat: Chat, saying: Saying, runId: string, meaning: Extract<Meaning, { is: 'new' }>): Reader {
  const { turns, key: sessionKey, fields, sender, settings } = chat;
  // The person has moved on, and would otherwise wait in line until the approval's time is up.
  for (const other of turns.runningIn(sessionKey)) if (other.feed.pause) void other.stop();
  const { content, trusted = fields.trusted } = meaning;
  const { id: messageId, images, files } = saying;
  const replaces = meaning.replaces?.runId;
  const message = { ...fields, sessionKey, content, images, files, messageId, trusted, replaces, onPage: true };
  const turn = chat.newTurn(runId, { ...saying, content, replaces, sender });
  turns.remember(runId, saying);
  void chat.run(turn, async () => {
    const outcome = await settings.agent.send(message, { ...turn.options, runId });
    // It may have left no record, and to run it again does no harm.
    if (outcome.status !== 'replied' && !outcome.calls) turns.forget(runId);
    const mayBeCopy = outcome.code === 'repeated' || outcome.code === 'unknown_turn';
    return (mayBeCopy && (await retell(chat, saying, turn))) || outcome;
  });
  return chat.read(turn, 0);
}

/** Another process may have had a copy of the request, and run it while this one waited for the session. */
async function retell(chat: Chat, saying: Saying, turn: LiveTurn): Promise<ShownOutcome | undefined> {
  const stored = await chat.stored();
  const exchange = originalOf(saying, turn.feed.id, stored.session);
  if (!exchange) return undefined;
  const { updates, asks, ending } = await replyIn(chat, stored, exchange);
  for (const update of updates) turn.feed.add(update);
  for (const ask of asks) turn.deferred.set(ask.id, ask);
  return ending;
}

/** Another process may still be writing it. Whoever gets the session next has all that there will be. */
async function wholeReply(chat: Chat, stored: Drawing, exchange: Exchange): Promise<Reply> {
  if (!stored.mayBeRunning(exchange)) return replyIn(chat, stored, exchange);
  await firstValueFrom(chore(scheduleOf(chat.settings.agent), chat.key, () => of(undefined), { expiresNothing: true }));
  const now = await chat.stored();
  const ended = now.session.shown.exchanges.find(({ runId }) => runId === exchange.runId);
  return ended ? replyIn(chat, now, ended) : replyIn(chat, stored, exchange);
}

async function replyIn(chat: Chat, stored: Drawing, exchange: Exchange): Promise<Reply> {
  const { updates, ending } = stored.of(exchange);
  const asks = (await chat.pending()).filter(({ runId }) => runId === exchange.runId).map(deferredAsk);
  return { updates, ending, asks };
}
