import { messageOf } from '../../errors/errors.js';
import type { Logger } from '../../../operators/types.js';

/** What a check has found so far, each thing once. */
export class Findings {
  /** What would stop `serve`. */
  readonly problems = new Set<string>();
  /** What `serve` would start with. */
  readonly warnings = new Set<string>();
  readonly warn = (message: string): void => void this.warnings.add(message);
  readonly logger: Logger = { warn: this.warn, error: this.warn };

  /** Each line of what `step` throws is a problem, unless it is indented to go on from the last. */
  async attempt<Value>(step: () => Value | Promise<Value>, prefix = ''): Promise<Value | undefined> {
    try {
      return await step();
    } catch (error) {
      for (const line of messageOf(error).split(/\n(?! )/)) this.problems.add(prefix + line.replace(/\n +/g, '\n'));
      return undefined;
    }
  }
}
