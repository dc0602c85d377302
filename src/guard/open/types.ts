// What `openTurn` takes and gives.
import type { MonoTypeOperatorFunction, Observable } from 'rxjs';
import type { Answer, Logger } from '../../../operators/types.js';
import type { ApprovalDecision, ApprovalReply } from '../../hooks/results.js';
import type { HookName } from '../../hooks/types.js';
import type { HookContext, ToolContext, TurnContext } from '../../messages/context.js';
import type { Quote } from '../../messages/inbound.js';
import type { Limits } from '../../messages/limits.js';
import type {
  AgentMessage,
  AssistantBlock,
  AssistantMessage,
  Params,
  StopReason,
  FileBlock,
  UserMessage,
} from '../../messages/messages.js';
import type { Chunk, ModelRequest } from '../../messages/model.js';
import type { Schema } from '../../messages/schema.js';
import type { Tool, ToolSpec } from '../../messages/tool.js';
import type { Usage } from '../../messages/usage.js';
import type { Store } from '../../sessions/store.js';
import type { ApprovalRequest } from '../turn/approval-request.js';
import type { Screened } from '../tools/screen.js';
import type { Outcome, OutcomeCode } from '../turn/outcome.js';

/** A cold observable of one value, which you may also `await`. It fails if the turn is aborted, or has ended. */
export type Pending<Value> = Observable<Value> & PromiseLike<Value>;

/** Whom the turn is for. The inherited fields go to the handlers, as their `ctx`. */
export interface TurnOptions extends Partial<
  Omit<
    HookContext,
    'channelId' | 'lineage' | 'toolName' | 'toolCallId' | 'command' | 'notify' | 'rereading' | 'approval'
  >
> {
  /** Names the conversation. What is allowed or spent is kept under it, so different people need different keys. A new `sessionId` starts anew. */
  readonly sessionKey: string;
  /**
   * Where guards keep what they remember of the session: earlier calls, placeholders, grants, waiting approvals,
   * blocked messages and withheld reasoning. Default: this process's memory.
   */
  readonly store?: Store;
  /**
   * Asks a person, while the call waits. Without it, `judge` gives `ask`, and `runTool` denies. A `deferred` approval
   * waits here as any other does: for its `timeoutMs`, by default two minutes and at most ten.
   */
  readonly approve?: (request: ApprovalRequest, ctx: ToolContext) => Answer<ApprovalDecision | ApprovalReply>;
  /**
   * The points, and the tools by name or pattern, whose guards are known not to run here. Any other is an error.
   * Listing one also stops the warning about its other handlers.
   */
  readonly unguarded?: readonly string[];
  readonly limits?: Partial<Pick<Limits, 'replyChars' | 'imageChars' | 'toolResultChars' | 'toolMs' | 'nesting'>>;
  /** The W3C trace that `traceTo` continues. */
  readonly traceparent?: string;
  /** What errors and warnings call the host. Default: `this host`. */
  readonly host?: string;
}

export interface Prompt {
  /** The user's text. */
  readonly content: string;
  /** Other people's words that came with it. They are marked, and go before it in each request, as injected context does. */
  readonly quoted?: readonly Quote[];
  /** Its attachments, with `data` in base64. The gate is shown the text of those that are text, after `content`. */
  readonly files?: readonly Omit<FileBlock, 'type'>[];
  /** The messages before it. */
  readonly history?: readonly AgentMessage[];
  readonly systemPrompt?: string;
  readonly imagesCount?: number;
  /** For a message that the host has put among the user's. The gate is asked about it as in a turn that is not trusted. */
  readonly trusted?: false;
}

/** The turn may not go on. */
export interface Denial {
  readonly action: 'deny';
  readonly code: OutcomeCode;
  /** For the operator. */
  readonly reason: string;
  readonly pluginId: string;
  /**
   * For the sender, if there are words for them. They have passed the outbound points. If a guard failed, they are a
   * fixed notice.
   */
  readonly message?: string;
}

export type Admission = { readonly action: 'allow' } | Denial;

/** What the chunks of an answer have not said. */
export interface AnswerEnd {
  /** For an answer that came whole. Pipe the text of what `end` gives through `text()` before you show it. */
  readonly content?: string | readonly AssistantBlock[];
  /** Default: `toolUse` if it has a call, and otherwise `stop`. */
  readonly stopReason?: StopReason;
  /** What `budget` counts from. */
  readonly usage?: Partial<Usage>;
}

/** A call to a model that has started. Make it with `request`, and then `end` it. */
export interface StartedCall {
  readonly action: 'allow';
  /** With the injected context, the tools that are on offer, and what `before_model_call` rewrote. Do not store it. */
  readonly request: ModelRequest;
  /** Takes each chunk that the model writes, and gives its text for `text()`, less any `<think>` block. Throws past `limits.replyChars`. */
  readonly read: (chunk: Chunk) => readonly string[];
  /** Gives the answer, made of the chunks. Without a `finish` chunk, say here how it ended, or this throws. */
  end(rest?: AnswerEnd): AssistantMessage;
  fail(error: unknown): void;
}

export interface ToolCall {
  readonly toolName: string;
  readonly params: Params;
  /** Tells the steps of one call from another's. Only a call that takes a single step can do without. */
  readonly toolCallId?: string;
  /**
   * What `params` were made from: best the model's JSON text, or else its value before a schema changed it. The call is
   * refused if a number in it may have been rounded. Without the text, that is any number of over 15 digits but a safe
   * integer. A call from the answer to `modelCall` needs none.
   */
  readonly raw?: string | Params;
}

/** Only `allow` has the arguments to run with. A `reason` is for the model. */
export type Verdict =
  | { readonly action: 'allow'; readonly params: Params }
  | { readonly action: 'ask'; readonly requests: readonly ApprovalRequest[] }
  | { readonly action: 'deny'; readonly reason: string };

export interface JudgeOptions {
  /** Parses the arguments after the last rewrite, so that final guards and approvers see what will run. */
  readonly schema?: Schema;
  /** The call was given to `defer` in an earlier turn. It keeps its arguments and requests, and any guard may still veto it. */
  readonly resume?: boolean;
}

export interface RunOptions extends Pick<TurnOptions, 'approve'> {
  /** Hears each value of a generator before its last. Show only what `screened` gives. */
  readonly onProgress?: (value: unknown, screened: Pending<Screened>) => void;
  /**
   * Asked once the tool has returned or thrown. Say true if it only waits, as for a person, and a later turn will run it
   * again. The call is then deferred, with the approvals that it has had, and its output is dropped.
   */
  readonly pauses?: () => boolean;
}

export interface TextOptions {
  /** Nothing is shown before the end, and handlers run in place of their twins. */
  readonly whole?: boolean;
  /** The same, and the text is JSON, which is written out afresh so that no escape hides a word. */
  readonly json?: boolean;
  /** It goes beside the answer, as citations do. Handlers get it as `interim`, so a veto leaves the outcome alone. */
  readonly aside?: boolean;
}

/** Some part of a host that its guards cannot reach: a tool, or points that would have fired for it. */
export type Gap = ({ readonly toolName: string } | { readonly points: readonly HookName[] }) & {
  /** It has happened already, so it is only warned of. */
  readonly tooLate?: boolean;
};

/** Values by key, kept with the session's state. `undefined` deletes one. */
export interface Memo<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value | undefined): void;
}

/** One message's passage through the hooks, on a host that runs its own loop. */
export interface GuardedTurn {
  readonly ctx: TurnContext;
  /** How it would end now: `blocked` or `cancelled` once a guard has said so. */
  readonly outcome: Outcome;
  readonly ended: boolean;
  readonly logger: Logger;
  /**
   * The user's messages as your history may keep them, under a plugin such as `redact`. One with nothing to mask is the
   * very message. Give the masked ones to the other steps: the gate is still shown what this sender wrote.
   */
  maskInput(messages: readonly UserMessage[]): Pending<UserMessage[]>;
  /** The prompt points and the gate. Asked again with another prompt, it asks only the gate. */
  admit(prompt: string | Prompt): Pending<Admission>;
  /** `before_model_call`, and the call's start and end. It admits the request's last user message, if nothing was. */
  modelCall(request: Partial<ModelRequest> & Pick<ModelRequest, 'messages'>): Pending<StartedCall | Denial>;
  /** From the pieces of one answer's text to what may be shown. After a veto it shows no more: see `outcome`. */
  text(options?: TextOptions): MonoTypeOperatorFunction<string>;
  /**
   * `before_tool_call`, and `approve` if the turn has one. Until the call has run or the model is called again, it
   * gives the same verdict again.
   */
  judge(call: ToolCall, options?: JudgeOptions): Pending<Verdict>;
  /** For a call that you have run yourself: `before_tool_result` and `after_tool_call`. Give an `Error` if it threw. */
  screen(call: ToolCall, output: unknown): Pending<Screened>;
  /** `before_tool_result` for what a call tells while it runs. */
  screenProgress(call: ToolCall, value: unknown): Pending<Screened>;
  /** All of a call: `judge`, its approvals, the tool, and `screen`. Without a tool, the model is told that there is none. */
  runTool(
    call: ToolCall,
    tool: Tool<unknown> | ((params: Params, ctx: ToolContext) => unknown) | undefined,
    options?: RunOptions,
  ): Pending<Screened>;
  /** A judged call waits, for a person or for its tool, and a later turn goes on with it. That holds at once: wait only to know that it is stored. */
  defer(call: ToolCall, options?: { readonly announce?: boolean }): Pending<undefined>;
  /**
   * That answer, for the requests that `judge` gave. If there are others by now, it gives `ask`. To vouch for a call
   * that you kept yourself, `judge` it first. An answer after the request's `timeoutMs`, by default a day, is a
   * timeout.
   */
  answer(call: ToolCall, reply: ApprovalDecision | ApprovalReply): Pending<Verdict>;
  /** Whether a plugin such as `redact` puts placeholders in place of values. */
  readonly masks: boolean;
  /** The model's arguments with placeholders, for a host that shows them. Judging those judges what the model wrote. */
  mask(call: ToolCall): Params;
  /** For a call that no guard will judge, such as one that the client runs: its real values, if its tool may have them. */
  restore(call: ToolCall): Exclude<Verdict, { action: 'ask' }>;
  /** Masked text or data as a person may see it, with the values that `redact` is told to `reveal`. */
  show<Value>(masked: Value): Value;
  /** Whether arguments hold a placeholder. They can then be checked against a schema only by `judge`. */
  hides(params: unknown): boolean;
  /** For what an adapter must know in a later turn. It can be used once the turn is admitted. */
  memo<Value>(name: string): Memo<Value>;
  /** One value of a memo, read afresh. It can be asked for before the turn is admitted. */
  recall<Value>(name: string, key: string): Pending<Value | undefined>;
  /** For a host that sees no request to a model: fires `llm_input` with only the tools, for guards to check their rules against. */
  offer(tools: readonly ToolSpec[]): void;
  /** Whether the prompt points have left this tool on offer. A call to one that `toolsAllow` left out does not run. */
  offers(toolName: string): boolean;
  hasHandlers(...points: readonly HookName[]): boolean;
  /** Throws if `what` passes a guard by that is not listed in `unguarded`. Other handlers are warned of. */
  reportGap(what: string, gap: Gap): void;
  /** Logs a warning, once for each set of hooks. */
  warn(warning: string): void;
  /** Cancels all that is under way, and ends the turn as `aborted`. */
  abort(reason?: unknown): void;
  /** Gives each start its end, and fires `llm_output` and `agent_end`. Call it whatever happened, with the error if any. */
  end(how?: Partial<Pick<Outcome, 'status' | 'code' | 'reason'>> & { readonly error?: unknown }): Outcome;
}
