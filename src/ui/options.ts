import * as z from 'zod';
import { safeLogger } from '../async/detached.js';
import type { Logger } from '../../operators/types.js';
import type { Agent } from '../agent/create-agent.js';
import type { ApprovalRequest } from '../guard/turn/approval-request.js';
import type { InboundMessage } from '../messages/inbound.js';

/** What a request may do: every field of its message but the words and attachments, which are the client's. */
export interface Grant extends Omit<
  InboundMessage,
  'sessionKey' | 'content' | 'images' | 'files' | 'replaces' | 'onPage'
> {
  /** Default: `JSON.stringify([senderId, chatId])`. The client chooses `chatId`, so a key of your own needs the user's id too. */
  readonly sessionKey?: string;
  /**
   * Which of its session's approvals this client is asked. Default: none, so that nobody approves their own refund. A
   * function has to answer at once. It is checked again for the request that brings the answer, which gets 403 if it
   * fails. A request that does not offer `allow-once`, or comes from a subagent, is never put to the client.
   *
   * - An approval that waits ends the response in mid-turn, and the answer's response has the rest. After a reload it
   *   comes with the resumed stream. A late answer finds it expired.
   * - A deferred one comes after the reply, and with the history. Its answer starts a turn, with the `locals` that
   *   `authorize` gives then, and a late one gets `not_pending`. If no page started its turn, it is put to the client
   *   only under `toolEvents`, since otherwise its arguments were never masked.
   */
  readonly canApprove?: boolean | ((request: ApprovalRequest) => boolean);
}

export interface UiOptions {
  /** It needs no `deliver`, except for a reply's media, which a page is not sent. */
  readonly agent: Pick<Agent, 'send' | 'approvals' | 'answer' | 'events$'>;
  /** Called for every request. Give the user's `senderId`, a `Response` to answer with, or `undefined` for a 401. */
  readonly authorize: (
    request: Request,
    /** `body` is a POST's JSON, as the client sent it. */
    chat: { readonly chatId: string; readonly body?: unknown },
  ) => Grant | Response | undefined | PromiseLike<Grant | Response | undefined>;
  /**
   * The tools whose progress and results the client is sent: all, or names and patterns such as `web_*`. Default: none.
   * Progress comes as `preliminary` outputs.
   */
  readonly toolResults?: boolean | readonly string[];
  /**
   * A larger request gets 413. Default 8 MiB. Old attachments count too if a client sends its whole history, as AG-UI's
   * does, and `useChat` unless it has `withoutHistory`.
   */
  readonly maxBodyBytes?: number;
  /** Is told the errors that the client is not. Default: `console`. */
  readonly logger?: Logger;
}

export type Settings = Required<UiOptions>;

const has =
  (...methods: string[]) =>
  (given: unknown) =>
    methods.every((name) => typeof (Object(given) as Record<string, unknown>)[name] === 'function');

export const uiOptions = z.strictObject({
  agent: z.custom<UiOptions['agent']>(has('send'), 'Give an agent, such as createAgent(...) gives'),
  authorize: z.custom<UiOptions['authorize']>(
    (given) => typeof given === 'function',
    'Give a function that gives { senderId } for a request, or undefined',
  ),
  toolResults: z.union([z.boolean(), z.array(z.string())], 'Give true, false or a list of names').default(false),
  maxBodyBytes: z
    .custom<number>((given) => typeof given === 'number' && given > 0, 'Give a number above 0')
    .default(8 * 1024 * 1024),
  logger: z
    .custom<Logger>(has('warn', 'error'), 'Give an object with warn and error, such as console')
    .optional()
    .transform((logger = console) => safeLogger(logger)),
} satisfies Record<keyof UiOptions, z.ZodType>);
