import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../../agent/create-agent.js';
import { messageOf } from '../../errors/errors.js';
import type { Mount } from '../../gateway/http/mount.js';
import type { Config } from '../config/schema.js';
import type { Feature, OpenFeature, Setup } from './feature.js';

export type PartName = 'taps' | 'recording' | 'inspector' | 'workspace' | 'plugins' | 'directory-hooks' | 'mcp';

interface Part {
  readonly name: PartName;
  /** What the config says about it. With nothing said, its code is never loaded. */
  readonly section: (config: Config, serving: boolean) => unknown;
  readonly load: () => Promise<{ open: OpenFeature }>;
}

/** In order of opening. The watchers come first, so that they see a plugin's first turn and close after its last. */
const PARTS: readonly Part[] = [
  {
    name: 'taps',
    section: ({ log, telemetry }, serving) => (log ?? telemetry ?? serving) && { log, telemetry },
    load: () => import('./taps/feature.js'),
  },
  { name: 'recording', section: ({ recording }) => recording, load: () => import('./recording.js') },
  {
    name: 'inspector',
    section: ({ inspector }, serving) => serving && { inspector },
    load: () => import('./inspector.js'),
  },
  {
    name: 'workspace',
    section: (config) => config.workspace ?? Object.values(config.agents ?? {}).find((agent) => agent.workspace),
    load: () => import('./workspace.js'),
  },
  { name: 'plugins', section: ({ plugins }) => plugins, load: () => import('./plugins.js') },
  {
    name: 'directory-hooks',
    section: ({ hooks, plugins }) => hooks?.internal ?? plugins,
    load: () => import('./directory-hooks.js'),
  },
  { name: 'mcp', section: ({ mcpServers }) => mcpServers, load: () => import('./mcp.js') },
];

type Change = Awaited<ReturnType<NonNullable<Feature['prepareReload']>>>;

/** The parts of the command that a config has switched on. */
export class Parts {
  private readonly features = new Map<Part, Feature>();

  constructor(
    private readonly setup: Setup,
    private readonly choice: { readonly serving: boolean; readonly only?: readonly PartName[] },
  ) {}

  get mounts(): Mount[] {
    return [...this.features.values()].flatMap(({ mounts = [] }) => mounts);
  }

  async open(): Promise<void> {
    for (const part of PARTS) if (this.sectionOf(part, this.setup)) await this.add(part);
  }

  async start(agent: Agent): Promise<void> {
    for (const feature of this.features.values()) await feature.start?.(agent);
  }

  /** Every part gets ready before any swaps. One that cannot reload keeps the config it started with, and says so. */
  async reload(next: Setup, agent: Agent): Promise<void> {
    const changes: Change[] = [];
    const stale: PartName[] = [];
    try {
      for (const part of PARTS) {
        const section = this.sectionOf(part, next);
        // A new section's part opens on the first config, which gives it nothing to do until the swap.
        if (section && !this.features.has(part)) await (await this.add(part)).start?.(agent);
        const change = await this.features.get(part)?.prepareReload?.(next);
        if (change) changes.push(change);
        else if (!isDeepStrictEqual(section, this.sectionOf(part, this.setup))) stale.push(part.name);
      }
    } catch (error) {
      for (const change of changes.reverse()) await this.tidy('Giving up a reload', () => change.discard());
      throw error;
    }
    // All are called before any is waited for, so that no turn sees half of each config.
    await Promise.all(changes.map((change) => this.tidy('Finishing a reload', () => change.commit())));
    if (stale.length > 0) next.logger.warn(`A change to ${stale.join(', ')} takes effect at the next start`);
  }

  async close(): Promise<void> {
    const open = [...this.features].reverse();
    this.features.clear();
    for (const [{ name }, feature] of open) await this.tidy(`Closing ${name}`, () => feature.close?.());
  }

  private sectionOf(part: Part, { config }: Setup): unknown {
    const { serving, only } = this.choice;
    return only?.includes(part.name) === false ? undefined : part.section(config, serving);
  }

  private async add(part: Part): Promise<Feature> {
    const feature = await (await part.load()).open(this.setup);
    this.features.set(part, feature);
    return feature;
  }

  /** One part's failure must not keep the others from their turn. */
  private async tidy(what: string, step: () => void | Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      this.setup.logger.error(`${what} failed: ${messageOf(error)}`);
    }
  }
}
