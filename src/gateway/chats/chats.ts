import { defer, firstValueFrom, ignoreElements, ReplaySubject, retry, takeUntil, tap, type Observable } from 'rxjs';
import type { Logger } from '../../../operators/types.js';
import type { Delivery } from '../../guard/outbound/deliver.js';
import { failureText } from '../../guard/outbound/outgoing.js';
import type { ApprovalRequest } from '../../guard/turn/events.js';
import type { Occasion } from '../../hooks/forgetting.js';
import type { ApprovalReply } from '../../hooks/results.js';
import type { TurnContext } from '../../messages/context.js';
import type { RunEnding, Job, Wait } from '../queue/backend.js';
import { isChat, type AllChannels, type ChatConfig } from './channels/config.js';
import type { RouteContext } from '../http/operator/route.js';
import { sessionOf } from '../queue/backend.js';
import { MENDABLE, type Audience, type Follower, type Handling } from '../queue/runner.js';
import { rememberChat } from './catch-up.js';
import { ChatTurn, waitingPlaceOf } from './chat-turn.js';
import { Chat, personIn } from './chat.js';
import { Holdups } from './holdups.js';
import { Listener } from './listener.js';
import { contentOf, literalText } from './markup/layout.js';
import { openChannel } from './open.js';
import { Questions } from './questions.js';
import { Receiver, type ReceiverOptions } from './receiver.js';
import { Reports } from './reports.js';
import { sessionKeyOf } from './session-key.js';
import type { ShownText } from './shown-text.js';
import { sourceOf } from './source.js';

const WAITING = 'I cannot answer right now. Your message is kept, and I will answer as soon as I can.';
/** For a job that has run before, and has no outcome that says which tools did. */
const UNFINISHED =
  'Something went wrong before the reply was finished. An action may have taken effect by then, so check before you ask again.';
const STORE_AGAIN_MS = 250;
const CONNECTION = ['type', 'token', 'appToken', 'apiUrl', 'channel'] as const;

const sameConnection = (...[a, b]: ChatConfig[]): boolean =>
  CONNECTION.every((key) => a?.[key as keyof ChatConfig] === b?.[key as keyof ChatConfig]);

export interface ChatsOptions extends RouteContext, Pick<ReceiverOptions, 'notices' | 'stop'> {
  readonly agentIds: readonly string[];
  readonly logger: Logger;
}

/** A gateway's chat channels, and all that the rest of the gateway asks of them. */
export class Chats implements Audience {
  private readonly reports: Reports;
  private chats = new Map<string, Chat>();
  /** Undefined while this gateway does not listen. */
  private listeners?: Map<Chat, Listener>;
  /** By run id. */
  private readonly turns = new Map<string, ChatTurn>();
  private readonly questions: Questions;
  private readonly holdups = new Holdups();
  private readonly closed$ = new ReplaySubject<void>(1);

  constructor(private readonly options: ChatsOptions) {
    this.questions = new Questions(options);
    this.reports = new Reports(options.jobs.backend.systemEvents);
    options.notices.written$.pipe(takeUntil(this.closed$)).subscribe((written) => {
      const chat = this.chats.get(written.channel ?? '');
      if (chat) this.holdups.tell(chat, written);
    });
  }

  /** Rejects with what stops a channel. Otherwise gives the function that puts these in force. */
  async prepare(channels: AllChannels = {}): Promise<() => void> {
    const entries = Object.entries(channels).flatMap(([name, entry]) => (isChat(entry) ? { name, entry } : []));
    const opened = await Promise.all(
      entries.map(async ({ name, entry }) => {
        const old = this.chats.get(name);
        const kept = old && sameConnection(old.config, entry) ? old : undefined;
        const channel = await openChannel(name, entry, this.options, kept?.channel);
        return { entry, chat: kept ?? new Chat(name, entry, channel, this.options.logger) };
      }),
    );
    return () => {
      for (const { chat, entry } of opened) chat.config = entry;
      this.chats = new Map(opened.map(({ chat }) => [chat.name, chat]));
      if (this.listeners) this.listen();
    };
  }

  /** Listens to the channels that are in force, and to no others. */
  listen(): void {
    const { jobs, logger } = this.options;
    const { backend } = jobs;
    const listeners = (this.listeners ??= new Map<Chat, Listener>());
    for (const [chat, listener] of listeners) {
      if (this.chats.get(chat.name) !== chat && listeners.delete(chat)) void listener.stop();
    }
    for (const [name, chat] of this.chats) {
      if (listeners.has(chat)) continue;
      const add: ReceiverOptions['add'] = (job) => jobs.ask(() => this.add(job));
      const receiver = new Receiver(chat, { ...this.options, add, questions: this.questions, closed$: this.closed$ });
      listeners.set(chat, new Listener(chat, receiver, logger, backend.lead(`channel:${name}`)));
    }
  }

  async stopListening(): Promise<void> {
    const listeners = [...(this.listeners?.values() ?? [])];
    this.listeners = undefined;
    await Promise.all(listeners.map((listener) => listener.stop()));
  }

  async close(): Promise<void> {
    await this.stopListening();
    await Promise.all([...this.chats.values()].map(({ writer }) => writer.close()));
    this.closed$.next();
  }

  /** Undefined if the message is for no chat channel. */
  deliver(message: Delivery, ctx?: TurnContext, mayWait = false): Observable<never> | undefined {
    const { channel = '', runId, messageId, sessionKey, to, threadId } = message;
    const chat = this.chats.get(channel);
    if (!chat) return undefined;
    const turn = this.turns.get(runId);
    // A message that names no recipient has its session's key in that place.
    const route = { to: to === sessionKey || ctx?.lineage.includes(to) ? undefined : to, threadId };
    return chat.deliver(message, route, mayWait, turn?.chat === chat ? turn.take(messageId) : undefined).pipe(
      tap((shown) => {
        this.noteReport(chat, shown, message, ctx);
        if (personIn(route.to) !== undefined) this.expectReply(chat, shown);
      }),
      ignoreElements(),
    );
  }

  /** Cold: `answer$`, which a turn's chat may give too. */
  ask(answer$: Observable<ApprovalReply>, request: ApprovalRequest, ctx?: TurnContext): Observable<ApprovalReply> {
    const ancestor = (): ChatTurn | undefined =>
      [...this.turns.values()].find(({ job }) => ctx?.lineage.includes(sessionOf(job)));
    const turn = this.turns.get(request.runId) ?? ancestor();
    const holding$ = this.holdups.during((turn?.job.message ?? request).sessionKey, answer$);
    const chat = this.chats.get(ctx?.channel ?? '');
    return chat ? this.questions.waiting(holding$, request, chat, turn?.chat === chat ? turn : undefined) : holding$;
  }

  async post(job: Job, handling?: Handling): Promise<RunEnding> {
    const { channel = '' } = job.message;
    const chat = this.chats.get(channel);
    if (chat) return this.questions.post(job, chat, handling);
    return { status: 'failed', code: 'delivery_failed', reason: `The channel ${channel} is no longer in the config` };
  }

  follow(job: Job): Follower | undefined {
    const chat = this.chats.get(job.message.channel ?? '');
    if (!chat) return undefined;
    const turn = new ChatTurn(chat, job);
    this.turns.set(job.runId, turn);
    return {
      onEvent: (event) => turn.onEvent(event),
      onEnd: async (approvals, willWait) => {
        this.turns.delete(job.runId);
        turn.end();
        if (willWait) return;
        chat.giveUp(job.runId);
        // An answer's turn also lists the call's other requests, whose buttons are there already.
        const unasked = approvals.filter(({ id, runId }) => runId === job.runId || id === job.answer?.id);
        // Before the job settles, so that after a crash they are asked for when it resumes.
        if (unasked.length > 0) await this.queue(this.questions.jobsFor(unasked, turn));
      },
    };
  }

  /** A job has begun to wait out a fault. */
  tellOfWait({ message }: Job, { of }: Wait): void {
    const place = waitingPlaceOf(message);
    if (place && of !== 'channel') this.chats.get(message.channel ?? '')?.say(place, WAITING);
  }

  /** A job has ended. A turn tells the sender of its own failure, and these had no turn that could. */
  tellOfEnd({ message }: Job, ending: RunEnding, mayHaveRun: boolean): void {
    const { code } = ending;
    const place = (code === 'crashed' || MENDABLE.includes(code)) && waitingPlaceOf(message);
    if (place) this.chats.get(message.channel ?? '')?.say(place, mayHaveRun ? UNFINISHED : failureText(ending));
  }

  /** Erases the reports that these sessions posted, and those that wait for them. A chat that was idle keeps its own. */
  async forget(sessionKeys: readonly string[], occasion: Occasion): Promise<void> {
    await this.reports.forget(sessionKeys);
    if (occasion === 'request') for (const key of sessionKeys) await this.reports.discard(key);
  }

  /** Stores a chat's message, with the reports that its writer has had before them. */
  private async add(job: Job): Promise<readonly string[]> {
    const { jobs, notices } = this.options;
    const { quotes, markRead } = await this.reports.unread(job.message);
    const runIds = await jobs.backend.inbox.add([quotes.length > 0 ? { ...job, reports: quotes } : job]);
    // A redelivery has been seen to already.
    if (!runIds.includes(job.runId)) return runIds;
    await markRead().catch(jobs.onFault);
    const { sessionKey, channel, to, threadId } = job.message;
    notices.tell({ type: 'written', sessionKey, channel, to, threadId }, true);
    return runIds;
  }

  private noteReport(chat: Chat, { place: named, ids }: ShownText, message: Delivery, ctx?: TurnContext): void {
    const { sessionKey } = message;
    const place = { ...named, chat: chat.channel.currentId?.(named.chat) ?? named.chat };
    const own = [true, false].map((isGroup) => sessionKeyOf(chat.name, { ...place, isGroup }));
    if (ids.length === 0 || [sessionKey, ...(ctx?.lineage ?? [])].some((key) => own.includes(key))) return;
    const text = literalText(contentOf(message));
    const added$ = defer(() => this.reports.add(chat.name, { ...place, sessionKey, source: sourceOf(ctx), ids, text }));
    void chat.writer.attempt("A report was not kept for its chat's session", added$);
  }

  /** They may answer while no gateway runs, in a chat that the platform does not list. */
  private expectReply(chat: Chat, { place }: ShownText): void {
    const stored$ = defer(() => rememberChat(this.options.jobs.backend.bookmarks, chat, place.chat));
    void chat.writer.attempt('A bookmark was not stored', stored$);
  }

  /** Past the intake, which is closed during a drain. It tries until the storage is back, as the job's own end must. */
  private async queue(questions: readonly Job[]): Promise<void> {
    const { jobs } = this.options;
    const stored$ = defer(() => jobs.ask(() => jobs.backend.inbox.add(questions))).pipe(
      retry({ delay: STORE_AGAIN_MS }),
    );
    await firstValueFrom(stored$.pipe(takeUntil(this.closed$)), { defaultValue: undefined });
  }
}
