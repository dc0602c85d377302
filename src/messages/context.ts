/** What started a turn. */
export type Trigger = 'user' | 'webhook' | 'heartbeat' | 'subagent' | (string & {});

/** The trigger of a call that a host makes for itself, as for a title. It quotes the conversation, and has no tools. */
export const SIDE_CALL = 'side-call';

/**
 * The app's own values that travel with a message. Declare yours once, and they are typed everywhere:
 *
 * @example
 * declare module 'turnstream' {
 *   interface Locals { user: User; db: Pool }
 * }
 */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- the app merges its own fields into it
export interface Locals {}

/** `Locals`, or any fields at all while the app has declared none. */
export type AppLocals = [keyof Locals] extends [never] ? Record<string, unknown> : Locals;

/**
 * A handler's second argument. A bare `dispatch` has only `signal` and what its caller passed. Each handler gets its
 * own copy, also of the plain objects and arrays in `metadata`, so writing to it passes nothing on. Other values in
 * `metadata`, such as a database handle, are shared.
 */
export interface HookContext {
  /** Aborts at the handler's deadline, or when the turn is aborted. */
  readonly signal: AbortSignal;
  readonly agentId?: string;
  readonly sessionKey?: string;
  /** Changes when the session is reset. */
  readonly sessionId?: string;
  readonly runId?: string;
  readonly trigger?: Trigger;
  readonly channel?: string;
  /** The same as `channel`, under the name that OpenClaw's plugins read. */
  readonly channelId?: string;
  readonly accountId?: string;
  /** Where replies go. */
  readonly conversationId?: string;
  /** The inbound message's id. */
  readonly messageId?: string;
  readonly from?: string;
  /** The inbound message's `senderId`, or else its `from`. */
  readonly senderId?: string;
  /** A person wrote the message's `content`. */
  readonly trusted?: boolean;
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** The message's own `locals`, the very object. */
  readonly locals?: AppLocals;
  /** The model that the turn is to use, as far as that has been decided. */
  readonly modelProviderId?: string;
  readonly modelId?: string;
  /** The sessions of the turns that led to this one, outermost first. */
  readonly lineage?: readonly string[];
  /** The turn is not a new message: it brings a person's answer for a deferred call, which had this `toolCallId`. */
  readonly approval?: {
    readonly id: string;
    readonly decision: 'allow-once' | 'allow-always' | 'deny';
    readonly by?: string;
    readonly note?: string;
    readonly toolName: string;
    readonly toolCallId: string;
  };
  /**
   * This is a second look at JSON, with a space before each word that an escape such as `\n` hid. A veto holds, and so
   * does a change to a line that starts with such a word. The trace shows one call, and a handler that counts should
   * too.
   */
  readonly rereading?: true;
  /** On the tool points. */
  readonly toolName?: string;
  readonly toolCallId?: string;
  /** On `message_received` and `before_reset`: the slash command that the message is, without its slash. */
  readonly command?: string;
  /** On `before_reset` and the compaction points: sends the sender a notice, through the outbound hooks. */
  readonly notify?: (text: string) => void;
}

/** The context inside a turn. */
export interface TurnContext extends HookContext {
  readonly agentId: string;
  readonly sessionKey: string;
  readonly sessionId: string;
  readonly runId: string;
  readonly trigger: Trigger;
  readonly lineage: readonly string[];
}

export interface ToolContext extends TurnContext {
  readonly toolName: string;
  readonly toolCallId: string;
}
