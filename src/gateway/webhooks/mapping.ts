import { nearMiss } from '../../errors/spelling.js';
import { HttpError } from '../../http/body.js';
import type { Intake } from './intake.js';
import type { MappingConfig } from './config.js';
import { BlankError, type Action } from './action.js';
import type { Agents } from './agents.js';
import { wordOf, type Payload } from './payload.js';
import type { Sender } from './senders.js';
import type { SessionKeys } from './session-keys.js';
import { verifierOf, type Verifier } from './signatures.js';
import { Template, valueAt, type Scope } from './template.js';
import { overridesFrom, TRANSFORM_TIMEOUT_MS, within, type LoadTransform, type Transform } from './transform.js';

export interface MappingOptions {
  /** What GitHub signs with, for a mapping of that source with no `signature` of its own. */
  readonly githubSecret: string | undefined;
  readonly keys: SessionKeys;
  readonly agents: Agents;
  readonly maxBatch: number;
  readonly intake: Pick<Intake, 'hasChannel'>;
  readonly loadTransform?: LoadTransform;
}

type PayloadScope = Scope & { readonly payload: Payload };

const TEMPLATED = ['message', 'text', 'name', 'sessionKey', 'to', 'model', 'thinking'] as const;

/** The path without its outer slashes, escaped as it is in a URL. */
export function normalPath(path: string): string {
  return new URL(`http://host/./${path.trim()}`).pathname.split('/').filter(Boolean).join('/');
}

const covers = (name: string, event: string): boolean => event === name || event.startsWith(`${name}.`);

/** A sender may leave out a list that is empty. But a slip in its name would drop every batch, each with a 204. */
function noElements(payload: Payload, forEach: string): never[] {
  const lists = Object.keys(payload).filter((name) => Array.isArray(payload[name]));
  const meant = Object.hasOwn(payload, forEach) ? undefined : nearMiss(forEach, lists);
  if (meant === undefined) return [];
  throw new HttpError(400, `the mapping's forEach is "${forEach}", and this request has "${meant}"`);
}

/** Refuses a mapping that could never work. */
function check(config: MappingConfig, { intake, keys }: MappingOptions): void {
  const { action, channel, forEach = '', match, sessionKey, transform } = config;
  const path = normalPath(match?.path ?? '');
  if (path === 'agent' || path === 'wake') throw new TypeError(`match.path "${path}" is a built-in route`);
  if (/[.[]/.test(forEach)) throw new TypeError(`forEach is the name of a top-level array, and "${forEach}" is a path`);
  const needed = action === 'wake' ? 'textTemplate' : 'messageTemplate';
  if (!transform && !wordOf(config[needed])) throw new TypeError(`it needs a ${needed} or a transform`);
  if (channel && channel !== 'last' && !intake.hasChannel(channel)) {
    throw new TypeError(`there is no channel "${channel}" in the config`);
  }
  if (sessionKey === undefined) return;
  if (new Template(sessionKey).isLiteral) keys.checkLiteral(sessionKey);
  if (action === 'wake' && config.wakeMode === 'next-heartbeat') {
    throw new TypeError('a wake with a sessionKey needs wakeMode "now"');
  }
}

/** One entry of `hooks.mappings`: which requests it takes, and the actions it makes of them. */
export class Mapping {
  /** Undefined matches every path. */
  readonly path: string | undefined;
  readonly verifier: Verifier | undefined;
  private readonly agentId: string | undefined;
  private readonly templates = new Map<(typeof TEMPLATED)[number], Template>();

  private constructor(
    readonly id: string,
    readonly config: MappingConfig,
    private readonly options: MappingOptions,
    private readonly transform?: Transform,
  ) {
    const { match, signature, messageTemplate, textTemplate } = config;
    this.path = normalPath(match?.path ?? '') || undefined;
    this.agentId = options.agents.checkLiteral(config);
    const secret = match?.source === 'github' ? options.githubSecret : undefined;
    const signing = signature ?? (secret ? { scheme: 'github', secret } : undefined);
    this.verifier = signing && verifierOf(signing);
    const sources = { ...config, message: messageTemplate, text: textTemplate };
    for (const field of TEMPLATED) {
      if (sources[field] !== undefined) this.templates.set(field, new Template(sources[field]));
    }
  }

  static async load(id: string, config: MappingConfig, options: MappingOptions): Promise<Mapping> {
    check(config, options);
    const { transform } = config;
    if (!transform) return new Mapping(id, config, options);
    const { loadTransform } = options;
    if (!loadTransform) throw new TypeError('a transform needs the loadTransform option');
    // The first load compiles TypeScript, which a short limit meant for calls would not allow.
    const limit = Math.max(transform.timeoutMs ?? 0, TRANSFORM_TIMEOUT_MS);
    return new Mapping(id, config, options, await within(limit, () => loadTransform(transform)));
  }

  /** For a person, who may not know which one `mapping-3` is. It holds nothing of a request. */
  label(base: string): string {
    const { id, name } = this.config;
    const word = id ?? (this.templates.get('name')?.isLiteral ? wordOf(name) : undefined) ?? this.id;
    return this.path ? `${word} (${base}/${this.path})` : word;
  }

  /** Whether the text of its wakes may hold words from the request. */
  get quotes(): boolean {
    return this.transform !== undefined || this.templates.get('text')?.isLiteral === false;
  }

  takesSource(payload: Payload, sender: Sender): boolean {
    const wanted = this.config.match?.source;
    return wanted === undefined || wanted === payload.source || wanted === sender.source;
  }

  takesEvent({ event = '', isEcho, optIn }: Sender): boolean {
    const wanted = this.config.match?.event;
    const names = [wanted ?? []].flat().filter((name) => covers(name, event));
    if (isEcho || (wanted !== undefined && names.length === 0)) return false;
    if (!optIn || names.some((name) => covers(optIn.event, name))) return true;
    const mayRead = (field: string): boolean =>
      this.transform !== undefined || [...this.templates.values()].some((template) => template.reads(`event.${field}`));
    return optIn.fields?.some(mayRead) ?? false;
  }

  /** One for each element of the batch, in order. Null is an element that the transform skipped. */
  async actions(scope: PayloadScope, url: URL): Promise<(Action | null)[]> {
    const { transform } = this;
    const scopes = this.fanOut(scope);
    if (!transform) return scopes.map((each) => this.actionOf(each, {}));
    return within(this.config.transform?.timeoutMs ?? TRANSFORM_TIMEOUT_MS, async (signal) => {
      const actions: (Action | null)[] = [];
      for (const each of scopes) {
        signal.throwIfAborted();
        const { payload, headers, path } = each;
        const overrides = await overridesFrom(transform, { payload, headers, path, url, signal });
        actions.push(overrides && this.actionOf(each, overrides));
      }
      return actions;
    });
  }

  private fanOut(scope: PayloadScope): PayloadScope[] {
    const { forEach } = this.config;
    if (forEach === undefined) return [scope];
    const elements = valueAt(scope.payload, forEach) ?? noElements(scope.payload, forEach);
    if (!Array.isArray(elements)) throw new HttpError(400, `${forEach} must be an array`);
    const { maxBatch } = this.options;
    if (elements.length > maxBatch) {
      throw new HttpError(
        413,
        `${forEach} has ${elements.length} elements, and the limit is ${maxBatch} (hooks.maxBatch)`,
      );
    }
    return elements.map((element: unknown) => ({ ...scope, payload: { ...scope.payload, [forEach]: [element] } }));
  }

  private actionOf(scope: Scope, overrides: Action): Action {
    const { action: kind = 'agent', wakeMode, sessionMode, deliver, channel, timeoutSeconds } = this.config;
    const { keys } = this.options;
    const sessionKey = overrides.sessionKey === undefined ? undefined : keys.checkDerived(overrides.sessionKey);
    const agentId = this.checkedAgent(overrides.agentId);
    if (overrides.kind && overrides.kind !== kind) return { ...overrides, sessionKey, agentId };
    const { allowUnsafeExternalContent } = this.config;
    const own: Action = { kind, wakeMode, sessionMode, deliver, channel, timeoutSeconds, allowUnsafeExternalContent };
    for (const [field, template] of this.templates) own[field] = wordOf(template.render(scope));
    return {
      ...own,
      ...overrides,
      trustedParts: overrides.message === undefined ? this.templates.get('message')?.literals : undefined,
      sessionKey: sessionKey ?? this.checkedKey(own.sessionKey, scope),
      agentId: agentId ?? this.agentId,
    };
  }

  /** A transform may copy its choice from the payload, so it reaches what a sender does, and the mapping's own agent. */
  private checkedAgent(wanted: string | undefined): string | undefined {
    return wanted === undefined || wanted === this.agentId ? wanted : this.options.agents.checkRequested(wanted);
  }

  private checkedKey(rendered: string | undefined, scope: Scope): string | undefined {
    const template = this.templates.get('sessionKey');
    if (!template || template.isLiteral) return rendered;
    // Otherwise every payload that lacks the field would share one conversation.
    const blank = template.firstBlank(scope);
    if (blank !== undefined) throw new BlankError(`sessionKey needs {{${blank}}}, which is empty in this request`);
    return this.options.keys.checkDerived(rendered ?? '');
  }
}
