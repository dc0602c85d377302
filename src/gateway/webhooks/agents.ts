import { HttpError } from '../../http/body.js';
import type { MappingConfig, WebhooksConfig } from './config.js';

const among = (ids: readonly string[], wanted: string): string | undefined =>
  ids.find((id) => id === wanted) ?? ids.find((id) => id.toLowerCase() === wanted.toLowerCase());

const NOT_ALLOWED = 'the agent is not in hooks.allowedAgentIds';

/** Which agents a webhook may reach. Case is ignored, and each check gives the id as the agent spells it. */
export class Agents {
  /** The one that answers a message that names none. */
  readonly main: string;
  /** With only one, no job names it. */
  private readonly several: boolean;
  /** Those that a request or a transform may name. */
  private readonly open: readonly string[];
  /** Those that the config itself may name. */
  private readonly allowed: readonly string[];

  constructor(
    { allowedAgentIds: listed }: WebhooksConfig,
    private readonly ids: readonly string[] = ['main'],
  ) {
    this.main = ids[0] ?? 'main';
    this.several = ids.length > 1;
    const unknown = this.several ? listed?.find((id) => id !== '*' && !among(ids, id)) : undefined;
    if (unknown) throw new TypeError(`hooks.allowedAgentIds: ${this.noSuch(unknown)}`);
    this.allowed = !listed || listed.includes('*') ? ids : ids.filter((id) => among(listed, id));
    // Adding an agent must not open it to every sender.
    this.open = listed ? this.allowed : [this.main];
  }

  checkAny(): void {
    if (this.allowed.length === 0) throw new HttpError(400, NOT_ALLOWED);
  }

  /** An agent that is closed to the sender is refused like one that does not exist. */
  checkRequested(wanted: string): string | undefined {
    const id = among(this.open, wanted);
    if (!id) throw new HttpError(400, `unknown agentId. Use one of: ${this.open.join(', ')}`);
    return this.several ? id : undefined;
  }

  /** For work that names no agent. */
  checkUnnamed(): void {
    if (!this.allowed.includes(this.main)) throw new HttpError(400, NOT_ALLOWED);
  }

  /** The agent of a mapping. Throws if the mapping could never work. */
  checkLiteral({ agentId: wanted, action }: MappingConfig): string | undefined {
    if (wanted === undefined) return undefined;
    const id = among(this.ids, wanted);
    if (!id) throw new TypeError(this.noSuch(wanted));
    if (!this.allowed.includes(id)) throw new TypeError(`the agent "${id}" is not in hooks.allowedAgentIds`);
    if (action === 'wake' && id !== this.main)
      throw new TypeError('a wake goes to a session, and cannot name an agent');
    return this.several ? id : undefined;
  }

  private noSuch(wanted: string): string {
    return `there is no agent "${wanted}". Use one of: ${this.ids.join(', ')}`;
  }
}
