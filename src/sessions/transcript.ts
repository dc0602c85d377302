import { asyncScheduler, map, type Observable } from 'rxjs';
import { messageOf } from '../errors/errors.js';
import { frozenCopy } from '../hooks/copy.js';
import type { Registry } from '../hooks/registry.js';
import type { TurnContext } from '../messages/context.js';
import type {
  AssistantMessage,
  ModelMessage,
  SummaryMessage,
  ToolCallBlock,
  ToolResultMessage,
  UserMessage,
} from '../messages/messages.js';
import { placeholderFor } from './conform.js';
import { History } from './history.js';
import type { SessionLock } from './lock.js';
import {
  TRANSCRIPT_VERSION,
  type ApprovalEntry,
  type CallRecord,
  type EndingEntry,
  type Entry,
  type MessageEntry,
  type RewindEntry,
  type ShownEntry,
  type StateEntry,
} from './store.js';
import { asWritten, screenWrite, type Written } from './write-points.js';

export const INTERRUPTED = 'The call was interrupted before it ended. It may or may not have taken effect.';
const EXPIRED = 'The call was denied: its approval expired before anyone answered. It did not run.';
const NOT_ASKED =
  'The call was interrupted before anyone was asked to approve it. It did not run. Call it again if it is still needed.';

export const errorResult = (
  call: Pick<ToolCallBlock, 'id' | 'name'>,
  text: string,
  details?: unknown,
): ToolResultMessage => ({
  role: 'toolResult',
  toolCallId: call.id,
  toolName: call.name,
  content: [{ type: 'text', text }],
  isError: true,
  ...(details !== undefined && { details }),
  timestamp: asyncScheduler.now(),
});

/** The result of a call that has none, by how far its approval had come. */
function cutOff(call: ToolCallBlock, state: ApprovalEntry['state'] | undefined): ToolResultMessage {
  if (state === 'deferring') return errorResult(call, NOT_ASKED);
  if (state === 'pending') return errorResult(call, EXPIRED, { status: 'denied' });
  return errorResult(call, INTERRUPTED, { status: 'interrupted' });
}

interface Result {
  readonly message: ToolResultMessage;
  readonly handoffTo?: string;
  readonly call?: CallRecord;
}

/** The one way to write a session. Whatever it is asked, each stored call gets exactly one result, in call order. */
export class Transcript {
  history: History;
  /** What is known of an open call besides what the transcript says. */
  resultFor?: (call: ToolCallBlock) => ToolResultMessage | undefined;
  /** What the turn knows of one of its own calls, whose result is about to be stored. */
  recordOf?: (result: ToolResultMessage) => CallRecord | undefined;
  /** Hears each result as it was stored. */
  onResult?: (result: ToolResultMessage, call: CallRecord | undefined) => void;
  /** Hears each write of what guards remember. */
  onState?: (entry: StateEntry) => void;
  /** Results that wait for those of earlier calls. */
  private early?: Map<string, Result>;

  constructor(
    readonly lock: SessionLock,
    private readonly registry: Registry,
    private readonly parent?: string,
  ) {
    this.history = History.resumed(lock.session.entries);
  }

  /** Writes the header, unless there is one. */
  begin({ sessionId, sessionKey }: Pick<TurnContext, 'sessionId' | 'sessionKey'>, resumedFrom?: string): void {
    if (this.history.header) return;
    const timestamp = asyncScheduler.now();
    this.add({
      type: 'session',
      version: TRANSCRIPT_VERSION,
      sessionId,
      sessionKey,
      timestamp,
      ...(resumedFrom && { resumedFrom }),
      ...(this.parent !== undefined && { parent: this.parent }),
    });
  }

  write<Message extends UserMessage | AssistantMessage>(
    ctx: TurnContext,
    message: Message,
    {
      messageId,
      note,
      page,
      runId = ctx.runId,
    }: Partial<Pick<MessageEntry, 'messageId' | 'note' | 'page' | 'runId'>> = {},
  ): Written<Message> {
    this.closeCalls(ctx);
    const written = screenWrite(this.registry, ctx, message);
    const stored = written.message ?? (placeholderFor(message) as ModelMessage | undefined);
    // Providers refuse an assistant's message that says nothing.
    if (stored && (stored.role !== 'assistant' || stored.content.some(({ type }) => type !== 'thinking'))) {
      this.begin(ctx);
      this.add({
        type: 'message',
        runId,
        ...(messageId && { messageId }),
        ...((note ?? !written.message) && { note: true }),
        ...(message.role === 'user' && runId !== ctx.runId && { joinedAs: ctx.runId }),
        ...(page && { page }),
        message: stored,
      });
    }
    return written;
  }

  /** Stores a result as soon as those of all earlier calls are stored. */
  addResult(ctx: TurnContext, message: ToolResultMessage, more?: Omit<Result, 'message'>): void {
    const early = (this.early ??= new Map<string, Result>()).set(message.toolCallId, { message, ...more });
    for (const { id } of this.history.openCalls) {
      const next = early.get(id);
      if (!next) return;
      this.writeResult(ctx, next, false);
    }
    this.early = undefined;
  }

  /** Gives every open call its result: the real one if it came, or else an error. */
  closeCalls(ctx: TurnContext): void {
    const failures: unknown[] = [];
    for (const call of this.history.openCalls) {
      const real = this.early?.get(call.id);
      const state = this.history.approvalStates.get(call.id);
      try {
        this.writeResult(ctx, real ?? { message: this.resultFor?.(call) ?? cutOff(call, state) }, !real);
      } catch (error) {
        failures.push(error);
      }
    }
    this.early = undefined;
    if (failures.length > 0) throw failures[0];
  }

  noteApproval(toolCallId: string, state: ApprovalEntry['state']): void {
    this.add({ type: 'approval', toolCallId, state });
  }

  /** Notes that the person has seen a message: a stored one, or else this one. */
  noteShown(ctx: TurnContext, messageId: string, given?: UserMessage | AssistantMessage, runId = ctx.runId): void {
    const message = given && screenWrite(this.registry, ctx, given).message;
    if (!given || message) this.tryAdd(ctx, { type: 'shown', messageId, runId, ...(message && { message }) });
  }

  noteEnding(ctx: TurnContext, ending: Omit<EndingEntry, 'type' | 'runId'>): void {
    this.tryAdd(ctx, { type: 'ending', runId: ctx.runId, ...ending });
  }

  /** No call may be open. */
  rewind(ctx: TurnContext, { message: note, ...cut }: Omit<RewindEntry, 'type' | 'runId'>): void {
    const message = note && screenWrite(this.registry, ctx, note).message;
    this.add({ type: 'rewind', runId: ctx.runId, ...cut, ...(message && { message }) });
  }

  /** Copies a turn's messages behind those of the turns that came after it, so that it can go on from them. */
  bringToEnd(runId: string, updated: (entry: MessageEntry) => MessageEntry): void {
    const entries = this.history.entriesOf(runId);
    if (entries.length === this.history.writtenBy(runId).length) return;
    entries.forEach((entry, moved) => this.add({ ...updated(entry), moved }));
  }

  /** `more` is the number of messages that the summary stands for, besides the summary before it. */
  compact(ctx: TurnContext, summary: SummaryMessage, more: number): Written<SummaryMessage> {
    const written = screenWrite(this.registry, ctx, summary);
    if (!written.message) return written;
    const { history } = this;
    const state = history.hasState ? { state: history.tables.whole() } : undefined;
    this.add({ ...history.compactionOf(written.message, more), ...state });
    return written;
  }

  /** Writes what guards have changed. That waits for the header. */
  saveState(): void {
    const { history } = this;
    const { tables, header } = history;
    if (!header || tables.unsaved.length === 0) return;
    const changes = tables.unsaved.splice(0);
    // Another host's session has no messages, and so no compaction to sum its state up.
    const whole = history.count === 0 && history.usedAt === 0 && (history.stateIsScattered || tables.empty);
    this.upgrade();
    this.append(whole ? { type: 'state', changes: tables.whole(), whole } : { type: 'state', changes });
  }

  /** Cold: sets the transcript aside, and emits its file, if it has one. */
  archive(): Observable<string | undefined> {
    return this.lock.archive().pipe(
      map((file) => {
        this.history = new History();
        return file;
      }),
    );
  }

  private writeResult(
    ctx: TurnContext,
    { message: result, handoffTo, call = this.recordOf?.(result) }: Result,
    isSynthetic: boolean,
  ): void {
    let message: ToolResultMessage | undefined;
    try {
      message = asWritten(this.registry, ctx, result, isSynthetic);
    } finally {
      // Under `catchErrors: false` a handler's failure ends the turn, and the call still needs its result.
      message ??= placeholderFor(result) as ToolResultMessage;
      // The result belongs to the turn that made the call, which after a crash is not this one.
      const runId = this.history.all.at(-1)?.runId ?? ctx.runId;
      this.early?.delete(result.toolCallId);
      this.add({ type: 'message', runId, ...(handoffTo && { handoffTo }), ...(call && { call }), message });
      this.onResult?.(message, call);
    }
  }

  /** Each step is one append, so a crash leaves a whole transcript, and the next write takes the steps that are left. */
  private upgrade(): void {
    const { header, compaction } = this.history;
    if (header && header.version < TRANSCRIPT_VERSION) this.append({ ...header, version: TRANSCRIPT_VERSION });
    if (compaction && compaction.kept === undefined) this.append(this.history.compactionOf(compaction.message, 0));
  }

  /** The state goes first: a guard must not forget what it has noted about a message that was kept. */
  private add(entry: Entry): void {
    this.upgrade();
    this.saveState();
    this.append(entry);
  }

  /** For what only a person reads. Its failure fails no turn. */
  private tryAdd({ sessionKey, runId }: TurnContext, entry: ShownEntry | EndingEntry): void {
    this.upgrade();
    this.history.add(Object.freeze(entry));
    this.lock.tryAppend(entry, (error) =>
      this.registry.logger.error(
        `The shown history of ${sessionKey} lacks part of the turn ${runId}: ${messageOf(error)}`,
      ),
    );
  }

  private append(entry: Entry): void {
    const isFrozen = entry.type === 'state' || ('message' in entry && Object.isFrozen(entry.message));
    const frozen = isFrozen ? Object.freeze(entry) : frozenCopy(entry);
    this.history.add(frozen);
    this.lock.append(frozen);
    if (frozen.type === 'state') this.onState?.(frozen);
  }
}
