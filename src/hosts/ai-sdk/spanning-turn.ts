import { joinText } from '../../../operators/merge.js';
import type { TurnOptions } from '../../guard/index.js';
import { textsOfFiles } from '../../http/text-file.js';
import { isFields } from '../../messages/json.js';
import { filesOf, textOf, toolCallsOf } from '../../messages/messages.js';
import { digest } from '../../models/digest.js';
import { shared } from '../../async/shared.js';
import { open, sessionOf, SUBAGENT, type Guards } from '../context.js';
import type { Conversation } from '../conversation.js';
import { HostTurn } from './host-turn.js';

/** A tool call that the host has been given. */
export interface Expected {
  readonly id: string;
  readonly input?: unknown;
  /** True if it will reach a guarded tool, unless the host refuses it. False if the client is to run it. */
  readonly guarded: boolean | undefined;
  /** It names no tool, and reaches one only if the app repairs it. */
  readonly misnamed?: boolean;
}

/** In place of a call's id, for a turn whose model call failed. */
const RETRY = '';
/** In place of a call's id, for a turn that has any. */
const ANY_CALL = 'any call';
/** In place of a call's id, for a turn that has a call with this text as an argument. */
const saying = (text: string): string => `said ${digest(text)}`;

/** By session and call id. Several turns may have one id, since some servers give every call the same. */
const waitingOn = shared<object, Map<string, Set<SpanningTurn>>>(() => new Map());
const keyOf = ({ ctx }: Guards, id: string): string => JSON.stringify([sessionOf(ctx), id]);
const waitingFor = (guards: Guards, id: string): SpanningTurn[] => [
  ...(waitingOn(guards.hooks).get(keyOf(guards, id)) ?? []),
];

const userTexts = ({ messages }: Conversation): string[] =>
  messages.filter(({ role }) => role === 'user').map((one) => joinText(textOf(one), ...textsOfFiles(filesOf(one))));

/** Whether it has the same latest user message as `known`, and no other that is new. The app may drop some between steps. */
function saysNoMore(conversation: Conversation, known: Conversation): boolean {
  const said = new Set(userTexts(known));
  return conversation.content === known.content && userTexts(conversation).every((text) => said.has(text));
}

/** For a host that tells a model nothing of its run. A request is known by the tool calls that it answers. */
export class SpanningTurn extends HostTurn {
  /** The gate has been shown a model's request, with its system prompt. */
  admitted = false;
  private conversation: Conversation;
  private keys: readonly string[] = [];
  /** The ids of the calls that no guarded tool has been asked about yet. */
  private unclaimed: string[] = [];
  private readonly shown = new Set<string>();

  private constructor(
    private readonly guards: Guards,
    private readonly first: Conversation,
    more?: Partial<TurnOptions>,
  ) {
    super(guards.hooks, open(guards, more));
    this.conversation = first;
  }

  /** The turn that a request goes on with, or else a new one. Another request of the app's must pass the gate. */
  static of(
    guards: Guards,
    conversation: Conversation,
    signal?: AbortSignal,
    more?: Partial<TurnOptions>,
  ): SpanningTurn {
    const answer = conversation.messages
      .slice(conversation.history.length)
      .findLast(({ role }) => role === 'assistant');
    const retried = waitingFor(guards, RETRY).filter((turn) => digest(turn.conversation) === digest(conversation));
    const stepped = (answer ? toolCallsOf(answer) : []).flatMap(({ id }) => waitingFor(guards, id));
    const fitting = [...retried, ...stepped].filter(
      (one) => !one.guard.ended && one.guards.ctx === guards.ctx && saysNoMore(conversation, one.first),
    );
    const turn =
      fitting.findLast(({ unsettled, working }) => unsettled.length + working === 0) ??
      fitting.at(-1) ??
      new SpanningTurn(guards, conversation, {
        ...more,
        ...(SpanningTurn.isDelegated(guards, conversation) && SUBAGENT),
      });
    turn.conversation = conversation;
    turn.goOn(signal);
    return turn;
  }

  /** An agent that a tool runs starts while that tool works, under its `ctx` or with its argument for a prompt. */
  private static isDelegated(guards: Guards, { content }: Conversation): boolean {
    const isCaller = (one: SpanningTurn): boolean =>
      one.working > 0 && one.guards.ctx === guards.ctx && one.first.content !== content;
    return waitingFor(guards, ANY_CALL).some(isCaller) || waitingFor(guards, saying(content)).length > 0;
  }

  /** The turn whose model made this call, once for each call. `text` tells turns apart that have the same id. */
  static claim(guards: Guards, id: string, text: string): SpanningTurn | undefined {
    const turns = waitingFor(guards, id).filter(({ unclaimed }) => unclaimed.includes(id));
    const turn = turns.findLast(({ conversation }) => conversation.content === text) ?? turns.at(-1);
    turn?.unclaimed.splice(turn.unclaimed.indexOf(id), 1);
    return turn;
  }

  /** Those that the gate has yet to see, and the last: were that not the gate's latest, it would be admitted as the user's. */
  unshown(signals: readonly Conversation[]): Conversation[] {
    return signals.filter(({ messages }, at) => {
      const key = digest(messages);
      return (!this.shown.has(key) && this.shown.add(key)) || at === signals.length - 1;
    });
  }

  awaitResults(calls: readonly Expected[]): void {
    this.unclaimed = calls.filter(({ guarded, misnamed }) => guarded ?? misnamed).map(({ id }) => id);
    this.last = calls.some(({ guarded }) => guarded === false);
    const texts = calls
      .flatMap(({ input }) => (isFields(input) ? Object.values(input) : input))
      .filter((value): value is string => typeof value === 'string' && value !== '' && value !== this.first.content);
    this.listUnder([ANY_CALL, ...calls.map(({ id }) => id), ...texts.map(saying)]);
    this.wait(calls.filter(({ guarded }) => guarded).map(({ id }) => id));
  }

  override failed(error: unknown, mayBeRetried: boolean): void {
    this.listUnder([RETRY]);
    super.failed(error, mayBeRetried);
  }

  protected override stopWaiting(): void {
    this.listUnder([]);
    super.stopWaiting();
  }

  private listUnder(ids: readonly string[]): void {
    const waiting = waitingOn(this.hooks);
    for (const key of this.keys) if (waiting.get(key)?.delete(this) && !waiting.get(key)?.size) waiting.delete(key);
    this.keys = this.guard.ended ? [] : ids.map((id) => keyOf(this.guards, id));
    for (const key of this.keys) waiting.set(key, (waiting.get(key) ?? new Set()).add(this));
  }
}
