import { shared } from '../../async/shared.js';
import type { AgentRunEvent, ModelRequestEvent, ToolCallEvent } from '../../hooks/events.js';
import type { OnOptions } from '../../hooks/handler.js';
import { readsEscapes } from '../../hooks/json-escapes.js';
import { fitsAny } from '../../hooks/names.js';
import { remember, type Plugin, type PluginApi } from '../../hooks/plugin.js';
import type { ToolCallResult } from '../../hooks/results.js';
import {
  STATE,
  type HiddenValues,
  type Linked,
  type Masker,
  type Origin,
  type SessionState,
  type States,
} from '../../hooks/state/session-state.js';
import type { HookContext } from '../../messages/context.js';
import { textOf, type AgentMessage, type UserMessage } from '../../messages/messages.js';
import { checkOptions } from '../../messages/options.js';
import { STAYS_INSIDE } from '../../messages/tool.js';
import { stringsIn } from '../text/encodings.js';
import { markFinder, noteTyped, refusal, restore, senderOf } from './calls.js';
import { cipherWith } from './cipher.js';
import { compile } from './compile.js';
import { credentialsIn } from './credentials.js';
import { grouped } from './group.js';
import { mapInput, noteSent } from './input.js';
import type { Replace } from './kinds.js';
import { Masking } from './masking.js';
import { coversReplies, findingsIn, redactOptions, type RedactOptions, type Settings } from './options.js';
import { known } from './patterns.js';
import { Finder, type Piece } from './pieces.js';
import { ANY_MARK, BARE, escaped, EVERY_PLACEHOLDER, PLACEHOLDER, unescaped } from './placeholder.js';
import type { Rules } from './redaction.js';
import { Requests } from './requests.js';
import { inStream, inText, replacing } from './showing.js';
import { keptOn, Vault } from './vault.js';

export type { RedactOptions, RedactPlace } from './options.js';

type Call = Pick<ToolCallEvent, 'toolName' | 'params'>;
type Refusal = ReturnType<typeof refusal>;

/** After other rewrites, so that what they add is covered too. */
const LAST = { priority: -1_000 };
const FIRST = { priority: Number.MAX_SAFE_INTEGER };
const NEEDS_A_KEY =
  'redact has restore and no key. Several gateways share this store, and each would know only the values that it met itself. Give it a key';

/** A bare dispatch may be for no session. */
const stateIn = (ctx: HookContext): SessionState | undefined => (ctx as Linked)[STATE]?.current;

/** One `redact`, made of its settings. */
class Redactor implements Masker {
  readonly refusesSharing?: string;
  private readonly patterns;
  private readonly placeholders;
  private readonly finder;
  private readonly findsSecrets;
  private readonly cipher;
  private readonly findMark;

  constructor(
    private readonly settings: Settings,
    config: object,
  ) {
    const { patterns, maxMatchLength, key, replacement, restore: listed } = settings;
    const given = patterns.flat();
    this.findsSecrets = given.some(({ kind }) => kind === 'secrets');
    const credentials = this.findsSecrets ? [...credentialsIn(config), ...(key ? [key] : [])] : [];
    this.placeholders = compile([PLACEHOLDER], maxMatchLength);
    this.patterns = grouped([...compile([...given, ...credentials.map(known)], maxMatchLength), ...this.placeholders]);
    this.finder = new Finder(this.patterns);
    this.cipher = key === undefined ? undefined : cipherWith(key);
    this.findMark = markFinder(replacement);
    if (listed.length > 0 && key === undefined) this.refusesSharing = NEEDS_A_KEY;
  }

  private get masksForModel(): boolean {
    return this.settings.where.some((place) => !coversReplies([place]));
  }

  /** Where only tools pass, as through the MCP proxy, it is in force if it covers their results. */
  private get beyondTools(): Pick<OnOptions, 'priority' | 'ifUnfired'> {
    return this.settings.where.includes('toolResults') ? { ...LAST, ifUnfired: 'ignore' } : LAST;
  }

  mask<Value>(value: Value, state: SessionState): Value {
    return this.masksForModel ? (this.masking(state).data(value) as Value) : value;
  }

  restore({ toolName, params: given }: Call, ctx: HookContext): ReturnType<Masker['restore']> {
    const vault = this.vault(stateIn(ctx));
    const params = vault ? restore(vault, given, fitsAny(toolName, this.settings.restore), ctx) : given;
    return this.refusalOf({ toolName, params }, ctx) ?? { params };
  }

  maskInput(message: UserMessage, ctx: HookContext): UserMessage {
    if (!this.settings.where.includes('transcript')) return message;
    const state = stateIn(ctx);
    const [vault, masking] = [this.vault(state, true), this.masking(state, true)];
    return mapInput(message, (text) => {
      if (vault) noteSent(vault, this.finder.piecesOf(text), ctx);
      return masking.text(text);
    });
  }

  unmaskInput(text: string, ctx: HookContext): string {
    const vault = text.includes('[redacted ') && this.vault(stateIn(ctx));
    return vault ? vault.unmask(text, (entry) => vault.wasSentBy(entry, senderOf(ctx))) : text;
  }

  unmask(text: string, state: SessionState): string {
    return text.includes('[redacted ') ? new Vault(state, this.cipher).unmask(text) : text;
  }

  seal(text: string, state: SessionState, name?: string): string {
    return this.masksForModel ? (this.masking(state, true).data(escaped(text), name) as string) : escaped(text);
  }

  unseal(sealed: string, state: SessionState, onGone?: () => void): string {
    const text = this.unmask(sealed, state);
    if (text.includes(BARE) || text.search(EVERY_PLACEHOLDER) >= 0) onGone?.();
    return unescaped(text);
  }

  hides(text: string): boolean {
    return ANY_MARK.test(text);
  }

  bare(text: string): string {
    return text.replace(EVERY_PLACEHOLDER, BARE);
  }

  hidden(state: SessionState): HiddenValues | undefined {
    return this.vault(state)?.hidden;
  }

  show(text: string, state: SessionState | undefined, from: Origin): string {
    if (from === 'stored') return text.includes('redacted') ? this.inReply(text, state, this.placeholders) : text;
    const replace = from === 'log' ? () => this.settings.replacement : this.forPeople(state);
    const searched = from === 'log' || coversReplies(this.settings.where);
    const shown = inText({ patterns: searched ? this.patterns : this.placeholders, replace }, text);
    // Unlike a model's reply, it may hold a value that a tool was given.
    const pieces = this.vault(state)?.echoesIn(shown) ?? [shown];
    return pieces.map((piece) => (typeof piece === 'string' ? piece : replace(piece.text, piece.kind))).join('');
  }

  erase(sessionKeys: readonly string[], states: States): void {
    keptOn(states).erase(sessionKeys);
    this.finder.clear();
  }

  register(api: PluginApi): void {
    const { where } = this.settings;
    for (const { message } of findingsIn(this.settings)) api.logger.warn(`redact: the pattern ${message}`);
    remember(api, this);
    // A shadow has hidden nothing, so any placeholder in a call is another's to restore or refuse.
    if (!api.shadow) this.guardCalls(api);

    const patterns = coversReplies(where) ? this.patterns : this.placeholders;
    const inReply = ({ content }: { content: string }, ctx: HookContext): { content: string } => ({
      content: this.inReply(content, stateIn(ctx), patterns),
    });
    api.on('message_sending', readsEscapes(inReply), {
      ...this.beyondTools,
      stream: (ctx) => inStream({ patterns, replace: this.forPeople(stateIn(ctx)) }),
    });

    const inStored = readsEscapes(
      <Message extends AgentMessage>({ message }: { message: Message }, ctx: HookContext) => ({
        message: this.masking(stateIn(ctx)).message(message),
      }),
    );
    if (where.includes('toolResults')) api.on('before_tool_result', inStored, LAST);
    // Another host stores its own messages, for which there is `maskInput`.
    if (where.includes('transcript')) api.on('before_message_write', inStored, { ...LAST, ifUnfired: 'ignore' });
    if (this.masksForModel) this.guardRequests(api);
  }

  private refusalOf({ toolName, params }: Call, ctx: HookContext): Refusal | undefined {
    const mark = STAYS_INSIDE in ctx ? undefined : this.findMark(params);
    if (mark === undefined) return undefined;
    const isKept = !fitsAny(toolName, this.settings.restore) && this.vault(stateIn(ctx))?.entryOf(mark) !== undefined;
    return refusal(toolName, mark, isKept);
  }

  private guardCalls(api: PluginApi): void {
    const veto = ({ reason, advice }: Refusal): ToolCallResult => {
      api.logger.warn(`redact: ${advice}`);
      return { block: true, blockReason: reason };
    };
    const refuse = (call: ToolCallEvent, ctx: HookContext): ToolCallResult | undefined => {
      const refused = this.refusalOf(call, ctx);
      return refused && veto(refused);
    };
    // First, so that every other guard and the tool's schema have the real values.
    const putBack = (call: ToolCallEvent, ctx: HookContext): ToolCallResult | undefined => {
      if (STAYS_INSIDE in ctx) return void this.vault(stateIn(ctx))?.begin();
      const hides = stringsIn(call.params).some((text) => text.includes('[redacted '));
      if (!hides || !this.vault(stateIn(ctx))) return undefined;
      const restored = this.restore(call, ctx);
      // An answer is laid over the arguments, so a name that has changed must be taken out.
      const none = Object.fromEntries(Object.keys(call.params).map((name) => [name, undefined]));
      return 'reason' in restored ? veto(restored) : { params: { ...none, ...restored.params } };
    };
    api.on('before_tool_call', readsEscapes(putBack), FIRST);
    api.on('before_tool_call', readsEscapes(refuse), { final: true });
  }

  private guardRequests(api: PluginApi): void {
    const requests = new Requests();
    const oursIn = shared<SessionState, Set<string>>(() => new Set());
    const noteSources = readsEscapes(
      ({ content = '', trustedSystemParts = [], messages }: AgentRunEvent, ctx: HookContext): undefined => {
        const state = stateIn(ctx);
        if (!state) return;
        for (const part of trustedSystemParts) oursIn(state).add(part);
        const vault = new Vault(state, this.cipher, true);
        const found = (texts: readonly string[]): Piece[] => texts.flatMap((text) => this.finder.piecesOf(text));
        // The model reads the operator's addresses in the clear, and may copy one back from its own stored call.
        noteTyped(vault, found([...trustedSystemParts, ...(ctx.trusted ? [content] : [])]), ctx);
        // Another host's history has what was typed before this process knew the session.
        const earlier = ctx.trusted && !state.isInTurn ? messages.filter(({ role }) => role === 'user') : [];
        noteTyped(vault, found(earlier.map(textOf)), ctx, true);
      },
    );
    // Without it more is masked and less restored, so it is no guard.
    api.on('before_agent_run', noteSources, { ...LAST, onError: 'skip', ifUnfired: 'ignore' });
    if (!this.settings.where.includes('requests')) return;
    const inRequest = readsEscapes((event: ModelRequestEvent, ctx: HookContext) => {
      const state = stateIn(ctx);
      return requests.mask(event, state ? oursIn(state) : [], this.masking(state));
    });
    api.on('before_model_call', inRequest, this.beyondTools);
  }

  private vault(state: SessionState | undefined, spare?: boolean): Vault | undefined {
    return state?.isRead ? new Vault(state, this.cipher, spare) : undefined;
  }

  private masking(state: SessionState | undefined, spare?: boolean): Masking {
    return new Masking(this.finder, this.findsSecrets, this.vault(state, spare));
  }

  private inReply(text: string, state: SessionState | undefined, patterns: Rules['patterns']): string {
    return inText({ patterns, replace: this.forPeople(state) }, text);
  }

  private forPeople(state: SessionState | undefined): Replace {
    return replacing(this.settings.replacement, this.settings.reveal, () => this.vault(state?.current));
  }
}

/**
 * Keeps what the patterns match from the provider, the transcript and the reader. The model works with placeholders,
 * and a tool gets the real value or does not run. It runs at priority -1000, so it covers what other handlers add.
 *
 * @example
 * hooks.use(redact({ restore: ['write_file'], reveal: ['emails'] }));
 */
export function redact(options?: RedactOptions): Plugin {
  return redactFor({}, options);
}

/** `redact`, where `secrets` also finds the credentials that are in a config. */
export function redactFor(config: object, options?: RedactOptions): Plugin {
  const redactor = new Redactor(checkOptions('redact', redactOptions, options), config);
  if ('databaseUrl' in config && config.databaseUrl && redactor.refusesSharing) throw new TypeError(NEEDS_A_KEY);
  return { id: 'redact', register: (api) => redactor.register(api) };
}
