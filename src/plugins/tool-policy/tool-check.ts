import type { Logger } from '../../../operators/types.js';
import { fits } from '../../hooks/names.js';
import type { ToolSpec } from '../../messages/tool.js';
import { expectTools, hint, type Expectation } from '../../hooks/expected-tools.js';
import { canHave } from './argument.js';
import type { Rule } from './rule.js';

const lacks = (tools: readonly ToolSpec[], path: string): boolean =>
  !tools.some(({ parameters }) => canHave(parameters, path.normalize()));

const hintFrom = (tools: readonly ToolSpec[], path: string): string =>
  hint(
    path,
    tools.flatMap(({ parameters }) => Object.keys(parameters.properties ?? {})),
  );

/** Checks the rules against each turn's tools, which are not known at the start. */
export class ToolCheck {
  /** The `deny` and `ask` rules for an argument that none of their tools has. Nobody can tell what they would stop. */
  readonly faulty = new Set<Rule>();
  /** Those that are not yet known to be sound. With a `*`, the tool that has the argument may be yet to come. */
  private readonly unproven: Set<Rule>;
  private readonly expect: (tools: readonly ToolSpec[]) => void;

  constructor(
    private readonly rules: readonly Rule[],
    private readonly logger: Logger,
  ) {
    this.unproven = new Set(
      rules.filter(({ action, args, tool }) => action !== 'allow' && args && !tool.some((name) => name.includes('*'))),
    );
    this.expect = expectTools(rules.flatMap((rule) => rule.tool.map((name) => this.expectation(rule, name))));
  }

  see(tools: readonly ToolSpec[]): void {
    for (const rule of this.unproven) this.prove(rule, tools);
    this.expect(tools);
  }

  private prove(rule: Rule, offered: readonly ToolSpec[]): void {
    const tools = rule.tool.flatMap((name) => offered.find((tool) => fits(tool.name, name)) ?? []);
    const absent = Object.keys(rule.args ?? {}).find((path) => lacks(tools, path));
    if (absent === undefined) {
      this.unproven.delete(rule);
      this.faulty.delete(rule);
    } else if (tools.length === rule.tool.length && !this.faulty.has(rule)) {
      this.faulty.add(rule);
      const names = rule.tool.join(', ');
      this.logger.error(
        `${this.nameOf(rule)} can never fit, so calls to ${names} are refused: there is no argument "${absent}"${hintFrom(tools, absent)}`,
      );
    }
  }

  private expectation(rule: Rule, name: string): Expectation {
    const warn = (warning: string): void => this.logger.warn(`${this.nameOf(rule)} ${warning}`);
    return {
      name,
      fits: (tool) => fits(tool, name),
      missing: (suggestion) => warn(`is for "${name}", and no such tool is offered${suggestion}`),
      found: (tools) => {
        if (this.faulty.has(rule)) return;
        for (const path of Object.keys(rule.args ?? {}).filter((one) => lacks(tools, one))) {
          warn(`never fits ${name}, which has no argument "${path}"${hintFrom(tools, path)}`);
        }
      },
    };
  }

  private nameOf(rule: Rule): string {
    return `tool-policy: rules[${this.rules.indexOf(rule)}]`;
  }
}
